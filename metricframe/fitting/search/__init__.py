"""Choosing what to fit.

`presets` is the table of what may be tried, and `lineup` picks the entries that a task can afford.
`race` compares them, and tunes each along its `axes`. `selection` then has the selector
choose `alpha`. All of it is scored by `cross_validation`. `estimate`, `validation` and `results`
describe the outcome.
"""
