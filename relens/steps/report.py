"""Write the run's report, one self-contained page."""

import jinja2

from relens.evaluation.gate import points
from relens.steps.outcome import outcome_of
from relens.steps.step import Step, earlier


def write_report(store: str, run_id: str) -> bytes:
    with Step("report", store, run_id) as step:
        contest = earlier(step.run.contest)
        contenders = {
            "Source only": contest.source_only,
            "Baseline": contest.baseline,
            "Served before": contest.incumbent,
            "Candidate": contest.candidate,
        }
        measured = {name: one.metrics for name, one in contenders.items() if one and one.metrics}
        pages = jinja2.Environment(loader=jinja2.PackageLoader("relens.steps", "."), autoescape=True)
        pages.filters["points"] = points
        outcome = outcome_of(step.store, step.run)
        page = pages.get_template("report.html").render(run=step.run, outcome=outcome, measured=measured).encode()
        step.store.write(step.run.report_key, page)
        return page
