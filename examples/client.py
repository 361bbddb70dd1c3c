"""Uses a running `cotejar serve`.

python examples/client.py [URL]
"""

import sys
from pathlib import Path

import cotejar

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
cut = '{"colours": ["red", "green", "bl'

with cotejar.Client(url) as client:
    print("Is it cut?", client.is_incomplete(cut))
    closed = client.attempt_repair(cut)
    print("Closed, with no model:", closed.complete_json, "- it dropped", closed.dropped["text"])
    try:
        print("Continued by the model:", client.continue_generation(cut).complete_json)
    except cotejar.ServiceError as error:
        print("It could not be continued:", error)

    job = client.extract(files=[Path(__file__).with_name("requests.csv")], fields="item:str, quantity:int 1..20")
    while job.status in ("queued", "running"):
        job = client.job(job, wait=5)
        print(f"{job.done} of {job.total}", flush=True)
    if job.status != "done":
        sys.exit(job.error)
    for row in client.rows(job):
        print(row["id"], [record["data"] for record in row["records"]] or row["rejections"][0]["reason"])
    client.download(job, "orders.xlsx")
