"""`python -m metricframe`."""

from metricframe.cli import start

if __name__ == "__main__":
    start()
