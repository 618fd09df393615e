"""A grid search that does once whatever several fits would each repeat.

A *path* is the candidates that differ only in C. They share kernel values, and each starts from
the solution before it. A *job* is the paths and folds that have further work in common.

``search``    the estimator: read the arguments, run the jobs, report, refit
``plan``      group the candidates into paths, and the paths and folds into jobs
``workers``   run the jobs on this thread, a team of threads, joblib's processes or a Dask cluster
``jobs``      one job: preprocess, train, score; or fit plainly where nothing can be shared
``sharing``   solve a path for several folds at once, and score new rows for all of its Cs
``splits``    a fold's two sides, after any preprocessing
``data``      the caller's arrays, and the parts of them in a fold
``scoring``   call the scorers, and deal with their failures
``tally``     collect the outcomes, and show the progress
``results``   the outcomes as ``cv_results_``
"""
