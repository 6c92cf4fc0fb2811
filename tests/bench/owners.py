"""report_owners must take at most twice the time of report_fields and report_children together."""
import inputs
from measure import median_run, run_once, shell

RECORDINGS = {"Python, -g": inputs.python_with_stacks, "Python, --call-graph dwarf": inputs.python_with_copied_stacks}
REPORTS = ["report_owners", "report_fields", "report_children"]
ROUNDS, MOST_TIMES = 3, 2


def main() -> bool:
    print(f"| Recording | {' | '.join(REPORTS)} | Ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for name, make in RECORDINGS.items():
        commands = [shell(make(), f"SELECT * FROM {report}") for report in REPORTS]
        owners, fields, children = (median_run([run_once(command) for _ in range(ROUNDS)]).seconds
                                    for command in commands)
        ratios.append(owners / (fields + children))
        print(f"| {name} | {owners:.2f} s | {fields:.2f} s | {children:.2f} s | {ratios[-1]:.2f} |", flush=True)
    return max(ratios) <= MOST_TIMES
