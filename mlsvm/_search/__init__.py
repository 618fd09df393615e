"""A grid search that does once whatever several fits would each repeat.

A *path* is the candidates that differ only in C. They share kernel values, and each starts from
the solution before it. A *job* is the paths and folds that have further work in common.

``search``         the estimator: read the arguments, run the jobs, report, refit
``automatic``      choose C and gamma where there is no grid, round by round
``data_scale``     the units of C and gamma that suit the data
``sampling``       draw ``n_iter`` candidates that still form paths
``trials``         run a round of candidates, and keep the outcomes of all rounds
``plan``           group the candidates into paths, and the paths and folds into jobs
``runner``         run the jobs on this thread, a team, joblib's processes or a Dask cluster
``jobs``           one job: preprocess, train, score; or fit plainly where nothing can be shared
``shared_folds``   solve a path for several folds at once
``shared_scores``  score new rows for all of a path's Cs at once
``splits``         a fold's two sides, after any preprocessing
``kept_splits``    keep those from round to round
``dataset``        the caller's arrays, and the parts of them in a fold
``scoring``        call the scorers
``outcomes``       how a candidate did on a fold, and how its failures are told
``cv_results``     the outcomes as ``cv_results_``
"""
