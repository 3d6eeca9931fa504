"""The merge report as one page that needs no other file."""

import base64
import hashlib
from importlib import resources

import jinja2

from forksync.merge.report.result import ReportResult
from forksync.render import machine_code
from forksync.render.check import summary
from forksync.render.report import words
from forksync.render.report.html import charts, hunks
from forksync.render.report.html.findings import FindingIndex, address, merge_group
from forksync.render.text import count, printable
from forksync.render.verify import page as verify_page


def render(result: ReportResult) -> str:
    style, script = ((resources.files(__package__) / f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.globals.update(
        result=result,
        index=FindingIndex(result),
        words=words,
        summary=summary,
        verify=verify_page,
        machine_code=machine_code,
        charts=charts,
        hunks=hunks,
        address=address,
        merge_group=merge_group,
        count=count,
        sorted=sorted,
    )
    months = [(f"{point.date:%b %Y}", point) for point in result.trend]
    page = environment.get_template("page.html").render(
        cost_chart=charts.chart([(m.target, (len(m.left), len(m.to_mend))) for m in result.merges], labels=6),
        lag_chart=charts.chart([(month, (point.lag_commits,)) for month, point in months], labels=4),
        drop_in_chart=charts.chart([(month, (point.headers - point.identical,)) for month, point in months], labels=4),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)
