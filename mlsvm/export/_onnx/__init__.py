"""A fitted model as an ONNX graph.

    converter            the same inside skl2onnx's graphs
    classifier           the inputs, the outputs, and the split of a batch into blocks
    decoding             from raw scores to class scores, as in `mlsvm._model`
    conjugate_gradients  the linear system of pairwise coupling
    raw_scores           from rows to raw scores, as in `mlsvm._kernels`
    distances            for the RBF and laplacian kernels, accurate wherever the rows lie
    matrices             products with a constant matrix, dense or sparse
    graph                arithmetic that writes nodes

Inside a block, tensors have a column for each sample, so that a gather copies whole rows.
"""
