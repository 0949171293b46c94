from statistics import median, quantiles

MISSED = []


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


def in_turns(measure, both, rounds):
    """The median of the rounds' ratios of the first to the second, then the median of each.

    A ratio for each round, as the machine's speed can halve from one round to the next.
    """
    pairs = [[measure(each) for each in both] for _ in range(rounds)]
    return median(first / second for first, second in pairs), *map(median, zip(*pairs, strict=True))


def report(name, value, unit, most=None, note="", least=None):
    """One line for one figure. Its target is `most` or `least`."""
    verdict = ""
    if most is not None or least is not None:
        is_met, target = (value <= most, f"most {most:g}") if least is None else (value >= least, f"least {least:g}")
        verdict = f"{'met' if is_met else 'MISSED'} (at {target})"
        if not is_met:
            MISSED.append(name)
    print(f"  {name:<56}{figure(value):>8} {unit:<6}{verdict:<24}{note}".rstrip(), flush=True)


def figure(value):
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
