"""SetFit on the reader's own encoder, for `learning.py`: a job on standard input, its answers on the output.

It fine-tunes the whole encoder on pairs of labels, and then fits its default logistic regression.
"""

import json
import os
import sys
import time
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory

# The encoder is on this machine already, so nothing is looked up or reported.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

BATCH = 16


def main():
    job = json.load(sys.stdin)
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        model, began = SetFitModel.from_pretrained(job["encoder"]), time.process_time()
        settings = TrainingArguments(
            scratch, batch_size=BATCH, num_iterations=job["pairs"], save_strategy="no", report_to="none", seed=0
        )
        labels = Dataset.from_dict({"text": job["labelled"], "label": job["answers"]})
        Trainer(model=model, args=settings, train_dataset=labels).train()
        learning = round(time.process_time() - began)
        answers = model.predict(job["texts"], use_labels=False).tolist()
    print(json.dumps({"answers": answers, "learning": learning}))


if __name__ == "__main__":
    main()
