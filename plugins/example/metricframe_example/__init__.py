"""An example plugin. This module only announces the components; each is imported when used."""

from metricframe.kernel import Record, hookimpl


@hookimpl
def metricframe_components() -> list[Record]:
    components = [
        ("loss", "contrastive", "Contrastive", "Pull similar pairs in, and push others out."),
        ("regularizer", "logdet", "LogDet", "A smooth surrogate for the rank."),
        ("solver", "conjugate", "Conjugate", "SciPy's conjugate gradients on the factor."),
        ("selector", "cautious", "Cautious", "The strongest alpha within an error of the best."),
        ("features", "ranks", "Ranks", "Each numeric column's empirical distribution function."),
    ]
    return [
        Record(kind, name, f"{__name__}.{kind}:{class_name}", summary)
        for kind, name, class_name, summary in components
    ]
