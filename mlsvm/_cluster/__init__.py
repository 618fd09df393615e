"""Work on a Dask cluster.

``client``, ``spreading``  send all the data to each worker, for more processors
``chunks``                 leave each chunk of the rows where it is, for more room
"""
