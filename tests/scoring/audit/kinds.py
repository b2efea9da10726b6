"""A small study of each kind, imported as a user would, with the arrays that it was made from."""

import json

import numpy as np

SYSTEMS = ("alpha", "beta", "gamma")
TAGS = ("Dose", "Date", "Name")
CODEBOOKS = {
    "rated": 'key = "quality"\nscale = "interval"\nrange = [-2, 2]\ntolerance = 2',
    "tagged": f'key = "errors"\nmultiple = true\nlabels = {list(TAGS)}',
    "deferred": 'key = "urgency"\nscale = "ordinal"\nlabels = ["A", "B", "C", { code = "X", off_scale = true }]',
}
SHARED = "Asks <b>how long</b> it has lasted."


def load(run, folder, name, columns, coders=("ann",), mappers=("judge",), codebook=None):
    """Each column has a value for each system's answer to each item."""
    if not codebook:
        (codebook := folder / f"{name}.toml").write_text(f'name = "{name}"\n[[fields]]\n{CODEBOOKS[name]}')
    rows = [
        {"item": n // 3, "system": SYSTEMS[n % 3], "prompt": f"Question {n // 3}?", "response": f"Answer {n}."}
        | {key: np.asarray(values[n]).tolist() for key, values in columns.items()}
        for n in range(len(columns["judge"]))
    ]
    (path := folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run("create", name, "--codebook", codebook)
    run("import", name, path, *(f"--coder={c}={c}" for c in coders), *(f"--mapper={m}={m}" for m in mappers))


def make_rated(run, folder, disputes=0):
    """The judge marks gamma down by 1, which drops it below beta. `other` is close to people."""
    rng, systems = np.random.default_rng(0), np.arange(450) % 3
    people = (
        np.take([-0.5, 0, 0.5], systems) + rng.uniform(-0.5, 0.5, (2, 450)) / 2 + rng.uniform(-0.7, 0.7, 450)
    ).round(2)
    final = people.mean(axis=0)
    judge, other = (final + rng.uniform(-0.2, 0.2, (2, 450)) - [systems == 2, 0 * systems]).round(2)
    people[:, :disputes] = [[-2], [2]]
    columns = {"ann": people[0], "bo": people[1], "judge": judge, "other": other}
    load(run, folder, "rated", columns, ("ann", "bo"), ("judge", "other"))
    return final, judge, other


def make_tagged(run, folder):
    """The judge misses most of `Date`."""
    rng = np.random.default_rng(1)
    final = rng.random((240, 3)) < 0.3
    judge = final ^ (rng.random((240, 3)) < 0.03)
    judge[:, 1] &= rng.random(240) < 0.4
    sets = ([";".join(np.compress(row, TAGS)) or "[]" for row in side] for side in (final, judge))
    load(run, folder, "tagged", dict(zip(("ann", "judge"), sets, strict=True)))
    return final, judge


def make_graded(run, folder):
    """Every item has the SHARED criterion, which the judge often gets wrong, and two of its own."""
    rng = np.random.default_rng(2)
    final = rng.random((180, 3)) < 0.5
    judge = final ^ (rng.random((180, 3)) < [0.4, 0.05, 0.05])
    rubrics = [
        [
            {"criterion": SHARED, "points": 5, "tags": ["axis:context"]},
            {"criterion": f"Gives dose {n // 3}.", "points": 3, "tags": ["axis:accuracy"]},
            {"criterion": f"Invents drug {n // 3}.", "points": -4, "tags": ["axis:accuracy"]},
        ]
        for n in range(180)
    ]
    load(run, folder, "graded", {"rubric": rubrics, "ann": final, "judge": judge}, codebook="healthbench")
    return final, judge
