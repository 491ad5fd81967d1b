"""A small table of customers, with every kind of column that files hold."""

import numpy as np
import pandas as pd


def customers(rows=150, seed=0):
    """Spend is bent in age, and `left` says whether it is high."""
    random = np.random.default_rng(seed)
    age, income = random.uniform(20, 80, rows).round(1), random.normal(50, 9, rows).round(1)
    plan = random.choice(["basic", "plus", "None"], rows)
    spend = ((age - 50) / 15) ** 2 + 2 * (plan == "plus") + random.normal(0, 0.2, rows)
    days = pd.Timestamp("2025-01-13") + pd.to_timedelta(random.integers(300, size=rows), "D")
    return pd.DataFrame(
        {
            "name": [f"c{seed}-{row}" for row in range(rows)],
            "age": age,
            "income": np.where(random.random(rows) < 0.15, np.nan, income),
            "plan": plan,
            "region": random.choice(np.array(["north", "south", None]), rows),
            "paper": random.random(rows) < 0.3,
            "joined": days.strftime("%Y-%m-%d"),
            "spend": spend.round(2),
            "left": np.where(spend > 2, "yes", "no"),
        }
    )
