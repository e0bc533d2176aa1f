"""Timing, intervals and the hardware line, shared by the benchmarks."""

import time

import numpy as np
import torch
from scipy.stats import binomtest

Z_95 = 1.96


def time_call(function, repeats=1):
    """Call `function` `repeats` times. Return the shortest time in seconds, and the last result."""
    durations = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = function()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def print_hardware():
    """Print the CPU, the thread count, torch's version and any GPU."""
    cpu_name = torch.cpu.get_capabilities().get("cpu_name")
    print(f"{cpu_name}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    print(f"{torch.cuda.get_device_name()}\n" if torch.cuda.is_available() else "")


def format_proportion(outcomes):
    """Format the proportion of true `outcomes` with its 95% Wilson interval."""
    low, high = binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.mean(outcomes):.1%} ({low:.1%} to {high:.1%})"


def print_accuracies(outcomes_by_method, reference):
    """Print each method's accuracy, and its paired difference from the method `reference`."""
    print(f"| Method | Correct (95% interval) | Points against `{reference}`, paired |")
    print("|---|---|---|")
    for method, outcomes in outcomes_by_method.items():
        differences = 100 * (np.array(outcomes, float) - outcomes_by_method[reference])
        margin = Z_95 * differences.std(ddof=1) / len(differences) ** 0.5
        difference = f"{differences.mean():+.1f} ± {margin:.1f}"
        print(f"| {method} | {format_proportion(outcomes)} | {difference} |")
