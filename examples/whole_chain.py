"""From supply requests to records, to totals with a chart, to a schedule of deliveries.

    python examples/whole_chain.py [FOLDER]

It needs the code and plan extras and a sandbox. COTEJAR_MODEL chooses the model; the embedded one takes minutes.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import cotejar

HERE = Path(__file__).parent
folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
folder.mkdir(parents=True, exist_ok=True)

print("1. Reading the requests…", flush=True)
requests = cotejar.read_texts(HERE / "requests.csv", id_column="id")
done = cotejar.extract(requests, HERE / "schema.json", examples=HERE / "examples.jsonl")
done.save(folder / "orders.csv")
print(f"{len(done.records)} orders in {folder / 'orders.csv'}, and {len(done.rejects)} rejects beside it.")
if done.pending or not done.records:
    sys.exit(done.summary.pending_cause or "There are no orders to go on with.")

print("\n2. Adding them up…", flush=True)
totals = Counter()
for order in done.records:
    totals[order["item"]] += order["quantity"]


def has_every_total(output):
    """A program that ran is not yet a right one."""
    for item, total in totals.items():
        assert re.search(rf"{re.escape(item)}\W+{total}\b", output.text), f"Print the total of {item} after its name."


summed = cotejar.code(
    "Show the total quantity per item, with a chart.",
    files=[folder / "orders.csv"],
    checks=has_every_total,
    expect_files=["*.png"],
    output_dir=folder,
)
print(summed.response)
if summed.status != "success":
    sys.exit(1)

print("\n3. Scheduling the deliveries…", flush=True)
# The records are exact already, so the constraints are built from them and no model has to read them again.
deliveries = [
    {
        "name": f"{record.data['quantity']} {record.data['item']} (request {outcome.id})",
        "needs": "delivery",
        "minutes": 20,
        "windows": ["9:00-10:00" if record.data["urgent"] else "9:00-13:00"],
    }
    for outcome in done.outcomes
    for record in outcome.records
]
porters = [{"name": name, "skills": ["delivery"], "hours": 2} for name in ("Ana", "Luis")]
mission = "Ana and Luis have 2 hours each. A delivery takes 20 minutes. Plan these: " + "; ".join(
    f"{one['name']}, within {one['windows'][0]}" for one in deliveries
)
plan = cotejar.plan(mission, constraints={"resources": porters, "tasks": deliveries}, max_steps=2)
(folder / "deliveries.md").write_text(plan.to_markdown(), "utf-8")
print(f"The solver's verdict: {plan.verdict}. The plan is in {folder / 'deliveries.md'}.")
for row in plan.schedule:
    print(f"{row.start}-{row.end}  {row.resource}: {row.task}")
sys.exit(plan.error)
