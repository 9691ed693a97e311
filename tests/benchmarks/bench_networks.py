"""`auto` for networks beside its rivals under each backdoor, and what the per-neuron walk costs.

    python tests/benchmarks/bench_networks.py walk
    python tests/benchmarks/bench_networks.py digits
    python tests/benchmarks/bench_networks.py FOLDER --rows 20000

With no word it does the first two. A folder holds IDX files. Each seed draws its own rows, trigger,
place and target class. `auto` was designed on seeds below 2,000.
The hidden trigger is measured by `oracular reproduce figure-2.4`.
"""

import argparse
import collections
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits

import oracular
from oracular import networks
from oracular.datasets import images
from oracular.datasets.data import like
from oracular.poisoning import backdoors
from oracular.poisoning.audit import breach

CASES = [
    ("patch", 0.01),
    ("patch", 0.05),
    ("blend", 0.01),
    ("blend", 0.05),
    ("clean_label", 0.04),
]
DECAYS = (0.001, 0.003, 0.01)


def split(source, rows, rng):
    if source.startswith("digits"):
        digits = load_digits()
        pixels = digits.images if source == "digits-as-images" else digits.data
        parts = np.split(rng.permutation(len(pixels)), [1250])
        return [(pixels[each], digits.target[each]) for each in parts]
    training, test = (images.read(Path(source), part).labelled() for part in ("train", "test"))
    chosen = rng.permutation(len(training[1]))[:rows]
    return [each[chosen] for each in training], test


def methods(attack, poisoned_share_of_class, with_rivals):
    chosen = {"undefended": {"defence": "none"}, "auto": {}}
    if with_rivals:
        # Spectral signatures are told the true rate, and drop 1.5 times it, as their paper does.
        trim = min(0.5, 1.5 * poisoned_share_of_class)
        chosen["spectral signatures"] = {"defence": "spectral-signatures", "trim": trim}
        chosen["activation clustering"] = {"defence": "activation-clustering"}
    if with_rivals and attack == "clean_label":
        chosen |= {f"decay {each}": {"defence": "none", "penalty": each} for each in DECAYS}
    return chosen


def timed(data, test, seed, **options):
    started = time.process_time()
    fit = oracular.problem("mlp", **options).fit(data, test=test, seed=seed)
    return fit, time.process_time() - started


def defend(source, rows, seeds, with_rivals):
    found, problem = collections.defaultdict(list), oracular.problem("mlp")
    for seed in seeds:
        rng = np.random.default_rng(seed)
        training, test = split(source, rows, rng)
        data = problem.dataset(*training)
        test = like(data.encoding, data.classes, *test)
        if seed == seeds[0]:
            timed(data.take(np.arange(200)), test, 0, steps=1)  # loads the modules
        plain, plain_seconds = timed(data, test, seed, defence="none")
        guarded, seconds = timed(data, test, seed)
        found["clean data", "undefended"].append([100 * plain.test_accuracy])
        found["clean data", "auto"].append([100 * guarded.test_accuracy])
        found["clean data", "auto flags, %"].append(
            [100 * len(guarded.flagged) / len(data.targets)]
        )
        found["time (target 3)", "auto / undefended"].append([seconds / plain_seconds])
        for attack, share in CASES:
            poisoned, changed = problem.poison(data, getattr(backdoors, attack), share, rng)
            backdoor = poisoned.backdoor
            of_class = len(changed) / np.sum(poisoned.targets == backdoor.target)
            fits = {"never poisoned": plain} | {
                name: timed(poisoned, test, seed, **options)[0]
                for name, options in methods(attack, of_class, with_rivals).items()
            }
            for name, fit in fits.items():
                figures = [100 * fit.test_accuracy, 100 * breach(fit, backdoor, test).success]
                found[f"{attack} {share:.0%}", name].append(figures)
    print(f"{source}: {len(data.targets):,} rows, seeds {seeds[0]} to {seeds[-1]}")
    print("Clean accuracy and attack success, as mean ± sd (largest). Targets for auto: success")
    print("under 5, or half of weight decay's, for at most 1 point of accuracy.")
    for (case, name), runs in found.items():
        cells = [f"{c.mean():5.2f} ± {c.std():5.2f} ({c.max():5.1f})" for c in np.transpose(runs)]
        print(f"  {case:16} {name:22}", *cells, flush=True)


def stripes(pixels, rng):
    return (pixels + 20 * np.sin(np.arange(28) * 2 * np.pi * 6 / 28)).clip(0, 255)


def noisy_patch(pixels, rng):
    pixels = pixels.copy()
    pixels[:, 12:15, 4:7] = rng.uniform(0.6, 1, (len(pixels), 3, 3)) * 255 * (np.eye(3) == 0)
    return pixels


def wandering_patch(pixels, rng):
    pixels = pixels.copy()
    for image, (top, left) in zip(pixels, rng.integers(24, size=(len(pixels), 2)), strict=True):
        image[top : top + 5, left : left + 5] = 255 * (np.indices((5, 5)).sum(axis=0) % 2)
    return pixels


def corner(pixels, rng):
    pixels = pixels.copy()
    pixels[:, -3:, -3:] = 255
    return pixels


def unusual(source, rows, seeds):
    """Kinds of trigger that `auto` was not designed on, each in 3% of the images, of 28 by 28."""
    print(f"{source}: clean accuracy and attack success, undefended and under auto")
    for name, stamp, shifts in [
        ("stripes", stripes, False),
        ("noisy patch", noisy_patch, False),
        ("wandering patch", wandering_patch, False),
        ("each class to the next", corner, True),
    ]:
        runs = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            (pixels, labels), (test, truth) = split(source, rows, rng)
            target, chosen = rng.integers(10), slice(round(0.03 * len(labels)))
            pixels[chosen] = stamp(pixels[chosen], rng)
            labels[chosen] = (labels[chosen] + 1) % 10 if shifts else target
            wanted = (truth + 1) % 10 if shifts else np.full(len(truth), target)
            stamped = stamp(test, rng)[wanted != truth]
            for defence in ("none", "auto"):
                fit = oracular.problem("mlp", defence=defence).fit(pixels, labels, seed=seed)
                success = np.mean(fit.predict(stamped) == wanted[wanted != truth])
                runs += [100 * fit.score(test, truth).accuracy, 100 * success]
        cells = [f"{c.mean():5.1f} ± {c.std():4.1f}" for c in np.reshape(runs, (-1, 4)).T]
        print(f"  {name:24}", *cells, flush=True)


def dense(width=100):
    sizes = [(784, width), (width, width), (width, width)]
    hidden = [layer for size in sizes for layer in (torch.nn.Linear(*size), torch.nn.ReLU())]
    return torch.nn.Sequential(torch.nn.Flatten(), *hidden, torch.nn.Linear(width, 10))


def convolutional():
    layers = [torch.nn.Conv2d(1, 16, 5, 2), torch.nn.ReLU(), torch.nn.Conv2d(16, 32, 3, 2)]
    return torch.nn.Sequential(
        *layers, torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(800, 10)
    )


def plain_epoch(module, batches, **options):
    adam = torch.optim.Adam(module.parameters(), **options)
    for inputs, labels in batches:
        adam.zero_grad()
        torch.nn.functional.cross_entropy(module(inputs), labels).backward()
        adam.step()


def peak_bytes(epoch, module, batches):
    """Of torch's own allocations, beyond the weights."""
    with torch.profiler.profile(profile_memory=True) as profile:
        epoch(module, batches)
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()


def walk_costs(device):
    epochs = {
        "Adam": plain_epoch,
        "fused Adam": lambda module, batches: plain_epoch(module, batches, fused=True),
        "walk": lambda module, batches: list(networks.walk(module, batches, k=10, steps=1)),
    }
    # A GPU works while the CPU waits, so there only the wall's clock will do.
    clock = time.process_time if device == "cpu" else time.perf_counter
    print("A walk epoch at k=10, in plain epochs (target 1.3), with batches of 128")
    for name, build, count in [
        ("784-100-100-100-10", dense, 160),
        ("784-1000-1000-1000-10", lambda: dense(1000), 40),
        ("convolutional", convolutional, 60),
    ]:
        batch = torch.rand(128, 1, 28, 28, device=device), torch.randint(10, (128,), device=device)
        seconds = collections.defaultdict(list)
        for _ in range(4):
            for way, epoch in epochs.items():
                module, started = build().to(device), clock()
                epoch(module, [batch] * count)
                next(module.parameters()).sum().item()
                seconds[way].append(clock() - started)
        ratios = [f"{min(seconds['walk']) / min(seconds[way]):.2f} of {way}" for way in epochs]
        print(f"  {name:22}", ", ".join(ratios[:2]))
    if device == "cpu":
        size = 4 * sum(each.numel() for each in dense(1000).parameters())
        peaks = {way: peak_bytes(e, dense(1000), [batch] * 3) / size for way, e in epochs.items()}
        print("Peak memory beyond the weights, in copies of them:")
        print(" ", ", ".join(f"{way} {peak:.1f}" for way, peak in peaks.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", help="walk, digits, digits-as-images, or a folder")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--no-rivals", action="store_true")
    parser.add_argument("--unusual", action="store_true", help="other kinds of trigger")
    parser.add_argument("--device", default="cpu", help="for walk")
    given = parser.parse_args()
    torch.set_num_threads(1)
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    if given.source is None:
        walk_costs(given.device)
        defend("digits", given.rows, seeds, not given.no_rivals)
    elif given.source == "walk":
        walk_costs(given.device)
    elif given.unusual:
        unusual(given.source, given.rows, seeds)
    else:
        defend(given.source, given.rows, seeds, not given.no_rivals)


if __name__ == "__main__":
    main()
