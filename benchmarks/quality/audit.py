"""The default audit, on the real code and on each planted fault."""

import sys

from benchmarks.figures import ROOT, record
from trodden_sim.audit import run_audit


def main():
    sys.path.append(str(ROOT / "tests"))
    from support.planted_faults import FAULTS

    real = run_audit()
    if not real.passed:
        sys.exit(f"The real code fails its audit: {real}")
    audits = {"real code": real}
    for fault in FAULTS:
        with fault():
            audits[fault.__name__.replace("_", " ")] = run_audit()
    bounds = (
        f"{name} {max(check.rho_at_least for check in audit.checks):.3g}"
        for name, audit in audits.items()
    )
    record(
        "audit_faults_caught",
        sum(not audit.passed for audit in audits.values()),
        f"Of {len(FAULTS)} planted faults, at epsilon 1 with {real.trials} trials a world. The "
        "claim "
        f"is rho {real.rho:.3g}; the highest lower bounds are: {', '.join(bounds)}.",
    )


if __name__ == "__main__":
    main()
