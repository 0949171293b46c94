from statistics import quantiles

MISSED = []


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def report(name, value, unit, most=None, note=""):
    """One line for one figure. `most` is its target."""
    verdict = "" if most is None else f"{'met' if value <= most else 'MISSED'} (at most {most:g})"
    if most is not None and value > most:
        MISSED.append(name)
    figure = f"{value:.3g}" if value < 100 else f"{value:,.0f}"
    print(f"  {name:<56}{figure:>8} {unit:<6}{verdict:<24}{note}".rstrip(), flush=True)
