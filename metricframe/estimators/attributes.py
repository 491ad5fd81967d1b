"""The fitted attributes of an estimator, as read-only views of its `model_`."""

from collections.abc import Callable
from typing import Any, Self, overload

from metricframe.model.fitted import FittedModel


class FittedAttribute[Model: FittedModel, Value]:
    """A descriptor that raises `AttributeError` until the estimator is fitted."""

    def __init__(self, model_type: type[Model], get_value: Callable[[Model], Value]) -> None:
        self.model_type, self.get_value = model_type, get_value

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, estimator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, estimator: object, owner: type) -> Value: ...
    def __get__(self, estimator: object, owner: type) -> Self | Value:
        if estimator is None:
            return self
        model = vars(estimator).get("model_")
        if not isinstance(model, self.model_type):
            raise AttributeError(f"{owner.__name__} has no {self.name} before fit is called.")
        return self.get_value(model)

    def __set__(self, estimator: object, value: Any) -> None:
        raise AttributeError(f"{self.name} is read-only.")


def expose[Value](get_value: Callable[[FittedModel], Value]) -> FittedAttribute[FittedModel, Value]:
    """Define a fitted attribute from the fields that every model has."""
    return FittedAttribute(FittedModel, get_value)
