import json
import subprocess
import sys
import zipfile
from pathlib import Path

from support import wait_until
from support.forms import BROWSER, Page
from support.http import Server
from support.server import Served

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_demo_ships_each_order_once_after_a_kill():
    demo = subprocess.run(
        [sys.executable, EXAMPLES / "demo.py"], capture_output=True, text=True, check=False
    )
    assert demo.returncode == 0, demo.stderr
    assert [line for line in demo.stdout.splitlines() if line.startswith("POST /charges")] == [
        'POST /charges {"order":"A-1","cents":4250}',
        'POST /charges {"order":"A-2","cents":1900}',
    ]
    assert demo.stdout.count("POST /shipments") == 2
    assert "Recovered by" in demo.stdout


def test_an_unpaid_invoice_gets_two_reminders_and_is_then_escalated(stepfold):
    with Server(lambda request: {"id": "I-7", "paid": False}) as billing:
        stepfold("vars", "set", "BILLING", billing.url)
        stepfold("run", EXAMPLES / "chase-invoice.json", "--input", '{"invoice": "I-7"}')
        statuses = [stepfold.json("resume", "last", "--now")["status"] for _ in range(3)]
    assert statuses == ["waiting", "waiting", "success"]
    assert [(each.path, each.json) for each in billing.requests if each.method == "POST"] == [
        ("/reminders", {"invoice": "I-7", "number": 1}),
        ("/reminders", {"invoice": "I-7", "number": 2}),
        ("/collections", {"invoice": "I-7"}),
    ]


def test_an_expense_is_paid_once_when_it_is_approved_after_a_kill(stepfold):
    claim = {"who": "<Ann>", "amount": 40}
    with Server(lambda request: {}) as outside:
        for name in ("CHAT", "PAYROLL"):
            stepfold("vars", "set", name, outside.url)
        stepfold("deploy", EXAMPLES / "approve-expense.json")
        with Served(stepfold) as server:
            server.request("POST", "/webhook/expenses", json=claim)
            wait_until(lambda: stepfold.json("runs", "--status", "waiting"))
            server.kill()
            server.start()
            link = outside.requests[0].json["text"].rpartition(" ")[2]
            server.request("GET", f"{link}&field-0=Approve")
            form = server.request("GET", link).text
            assert "Expense of &lt;Ann&gt;" in form

            def decide(verdict):
                parts = [*Page(form).entered(), ("field-0", verdict)]
                return server.request("POST", link, None, BROWSER, parts=parts).status

            assert [decide(each) for each in ("", "Approve", "Approve")] == [422, 200, 409]
            wait_until(lambda: stepfold.json("runs", "--status", "success"))
    assert [(each.path, each.json) for each in outside.requests[1:]] == [("/payments", claim)]


def test_the_sales_report_totals_each_order_once(stepfold):
    rows = ["order,region,amount", "1,North,10", "2,South,25.5", "1,North,10", "3,North,5"]
    (stepfold.folder / "sales.csv").write_text("\n".join(rows))
    paths = json.dumps({"from": "sales.csv", "to": "report.xlsx"})
    ran = stepfold.json(
        "run", EXAMPLES / "sales-report.json", "--input", paths, "--allow-files", "."
    )
    totals = ran["data"]["resultData"]["runData"]["Largest first"][0]["data"]["main"][0]
    assert [item["json"] for item in totals] == [
        {"region": "South", "sum_amount": 25.5, "count_order": 1},
        {"region": "North", "sum_amount": 15, "count_order": 2},
    ]
    with zipfile.ZipFile(stepfold.folder / "report.xlsx") as report:
        assert b"<v>25.5</v>" in report.read("xl/worksheets/sheet1.xml")
