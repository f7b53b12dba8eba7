"""A run's privacy statement as one HTML file."""

import math

from trodden.pages.document import Html, columns, document, lead, section
from trodden.pages.plot import line_plot
from trodden_server.report.budget_statement import Statement


def budget_page(statement: Statement) -> str:
    """A page of its own."""
    return document("Privacy report", budget_parts(statement, level=2))


def budget_parts(statement: Statement, level: int) -> list[Html]:
    """The summary, two plots where there is an epsilon, and the facts."""
    parts = [lead(statement.summary, alarm=not statement.privacy.private), _plots(statement)]
    return parts + [section(title, facts, level) for title, facts in statement.sections.items()]


def _plots(statement: Statement) -> Html:
    privacy = statement.privacy
    if privacy.epsilon is None or privacy.delta is None:
        return Html()
    name = "Epsilon" if privacy.private else "Nominal epsilon"
    by_round = [
        (0.0, 0.0),
        *((spend.round + 1.0, spend.epsilon or 0.0) for spend in privacy.rounds),
    ]
    rounds = range(0, len(by_round), math.ceil(len(by_round) / 8))
    by_delta = [(math.log10(delta), epsilon) for delta, epsilon in statement.epsilon_by_delta]
    plots = (
        line_plot(f"{name} by round", by_round, "Round", {n: str(n) for n in rounds}, by_round[-1]),
        line_plot(
            f"{name} against delta",
            by_delta,
            "Delta",
            {
                exponent: f"1e{exponent}"
                for exponent in range(-3, -16, -2)
                if exponent >= by_delta[0][0]
            },
            (math.log10(privacy.delta), privacy.epsilon),
        ),
    )
    return columns(*plots)
