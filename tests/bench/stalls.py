"""How often a timer's samples name the field that a program waited for, on this machine."""
from inputs import FOLDER, PERF
from support.stall_truth import measure

BUILDS = [f"{compiler} -O{level}" for compiler in ("gcc", "clang") for level in range(4)]
LEAST_RIGHT, MOST_WRONG = 93, 4


def main() -> bool:
    print("| Build | Right | Wrong | Slow field first |\n" + "|---" * 4 + "|")
    scores = []
    for seed, build in enumerate(BUILDS, 1):
        score = measure(FOLDER, seed, build.split(), PERF)
        print(f"| {build} | {score.right:.1f}% | {score.wrong:.1f}% | {score.first} of {score.runs} |", flush=True)
        scores.append(score)
    return all(s.right >= LEAST_RIGHT and s.wrong <= MOST_WRONG and s.first == s.runs for s in scores)
