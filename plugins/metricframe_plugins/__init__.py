"""The built-in components, registered through the same hook as third-party ones."""

from metricframe.kernel import Record, hookimpl

ROW_LOSSES = {
    "lmnn": ("LMNN", "Keep other classes a margin beyond each row's target neighbours."),
    "nca": ("NCA", "Maximise the leave-one-out accuracy of soft nearest neighbours."),
    "likelihood": ("Likelihood", "Maximise the leave-one-out likelihood of each row's class."),
    "mlkr": ("MLKR", "Minimise the leave-one-out error of kernel regression."),
    "marginal_likelihood": ("MarginalLikelihood", "A Gaussian process's marginal likelihood."),
    "isotropic": ("Isotropic", "A Gaussian process with one length scale, for wide rows."),
    "lda": ("LDA", "Regularized linear discriminants, in closed form, for wide rows."),
    "lfda": ("LFDA", "Fisher's discriminants, for classes that have several modes."),
    "covariance": ("Covariance", "Whiten the rows, whatever their labels."),
}
PAIR_LOSSES = {
    "itml": ("ITML", "Meet distance bounds on pairs while staying near a prior metric."),
    "ldml": ("LDML", "Logistic regression of similarity on distance."),
    "kissme": ("KISSME", "The likelihood ratio of similar and dissimilar differences."),
    "infonce": ("InfoNCE", "Rank each match above all other rows, by cosine."),
    "mahal": ("MAHAL", "Whiten the differences of similar pairs."),
    "rca": ("RCA", "Whiten the covariance within groups of similar rows."),
    "mmc": ("MMC", "Draw similar pairs together while the dissimilar ones stay apart."),
    "sdml": ("SDML", "A sparse metric near a prior, adjusted by the pairs."),
}
TUPLE_LOSSES = {
    "ranking": ("Ranking", "A hinge on triplets or quadruplets."),
    "lsml": ("LSML", "Least squares on the comparisons that fail, near a prior metric."),
    "scml": ("SCML", "A hinge on triplets, over a sparse sum of discriminative directions."),
}
REGULARIZERS = {
    "frobenius": ("Frobenius", "Shrink the metric toward zero or the identity."),
    "trace": ("Trace", "Prefer few directions."),
    "fantope": ("Fantope", "Target a rank, with no penalty on the leading directions."),
    "capped": ("CappedTrace", "Remove the directions that are weaker than a cap."),
    "gmd": ("GMD", "Fit a Gaussian mixture to the blocks of the metric."),
    "l1": ("L1", "Prefer few non-zero entries."),
    "l21": ("L21", "Drop whole columns."),
}
SOLVERS = {
    "direct": ("Direct", "No iteration, for a loss whose minimiser is a formula."),
    "adam": ("Adam", "Stochastic gradient steps, for a loss that has mini-batches."),
    "lbfgs": ("LBFGS", "Quasi-Newton steps on a factor of the metric."),
    "basis": ("Basis", "Bounded quasi-Newton steps on the weights of fixed directions."),
    "proximal": ("Proximal", "Accelerated proximal gradient, with splitting where needed."),
    "em": ("EM", "Majorise and minimise, for terms that are not convex."),
    "subgradient": ("Subgradient", "Projected subgradient steps, keeping the best iterate."),
    "cvxpy": ("Cvxpy", "A conic solver, as the reference for small convex problems."),
}
SELECTORS = {
    "kfold": ("KFold", "Stratified K-fold cross-validation."),
    "loo": ("LeaveOneOut", "Leave out one row, or one group, at a time."),
    "holdout": ("Holdout", "One stratified validation set."),
    "bayes": ("Bayes", "K-fold, on the candidates that a Gaussian process finds promising."),
}
FEATURE_MAPS = {
    "linear": ("encoder:Linear", "Numeric columns unchanged, and one-hot categories."),
    "curves": ("curves:CurveMap", "An additive model's scores and its linear spline basis."),
    "splines": ("splines:SplineMap", "Numeric columns beside their linear spline basis."),
    "kernel": ("kernel_map:Kernel", "Nyström features of a Gaussian kernel."),
}
"""These are implemented in the core, so that a saved model loads without any plugin."""


@hookimpl
def metricframe_components() -> list[Record]:
    packages = [
        ("loss", "losses", ROW_LOSSES),
        ("loss", "losses.pairs", PAIR_LOSSES),
        ("loss", "losses.tuples", TUPLE_LOSSES),
        ("regularizer", "regularizers", REGULARIZERS),
        ("solver", "solvers", SOLVERS),
        ("selector", "selectors", SELECTORS),
    ]
    return [
        Record(kind, name, f"{__name__}.{package}.{name}:{class_name}", summary)
        for kind, package, components in packages
        for name, (class_name, summary) in components.items()
    ] + [
        Record("features", name, f"metricframe.preprocessing.feature_maps.{target}", summary)
        for name, (target, summary) in FEATURE_MAPS.items()
    ]
