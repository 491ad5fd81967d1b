"""The summary of the label audit, which `fit` and `audit` print."""

from typing import Any

from metricframe._text import listed
from metricframe.evaluation.flags import get_noise_rate
from metricframe.evaluation.review import count_flagged_by_class
from metricframe.model.fitted import FittedModel


def collect_label_facts(model: FittedModel, y: Any) -> dict[str, Any]:
    """Return the flagged counts, and the error rate with its interval."""
    audit, counts = model.audit, count_flagged_by_class(model, y)
    return {
        "labels_judged": bool(model.settings["robust"] or audit.noise_rate),
        "suspect_labels": sum(counts.values()),
        "flagged_by_class": {str(label): count for label, count in counts.items()},
        "verified_labels": 0 if audit.verified_rows is None else len(audit.verified_rows),
        "noise_rate": get_noise_rate(model),
        "noise_rate_interval": audit.noise_rate_interval,
    }


def describe_labels(facts: dict[str, Any]) -> list[str]:
    """Format the result of `collect_label_facts`."""
    if not facts["labels_judged"]:
        return ["Not audited, since robust is false."]
    rate, (lower, upper) = facts["noise_rate"], facts["noise_rate_interval"]
    estimate = "not estimated" if rate is None else f"{rate:.1%}"
    summary = f"Label error rate {estimate}; "
    if verified_count := facts["verified_labels"]:
        lines = [f"{summary}{lower:.1%} to {upper:.1%}, given {verified_count:,} verified."]
    else:
        lines = [
            f"{summary}the data allows {lower:.1%} to {upper:.1%} of random errors.",
            "Systematic errors can lie outside that range; `audit --review` measures them.",
        ]
    counts = [f"{count:,} labeled {label!r}" for label, count in facts["flagged_by_class"].items()]
    flagged = f"{facts['suspect_labels']:,} flagged: {listed(counts)}."
    return [*lines, flagged if counts else "None flagged."]
