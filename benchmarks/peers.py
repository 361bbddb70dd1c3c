"""The methods that `extraction.py` compares Cotejar with. It runs this file in the peers' own environment.

A job comes as JSON on standard input. One line goes out for each text: the record that was saved, or null.
"""

import json
import sys
from typing import Literal

import instructor
import openai
import pydantic
from instructor.core import InstructorRetryException

KINDS = {"string": str, "integer": int, "number": float, "boolean": bool}
MAX_TOKENS = 300


def record_model(schema):
    """Every field may be null, or the model could not say that a text holds no record."""
    fields = {}
    for name, form in schema["properties"].items():
        kind = form["type"] if isinstance(form["type"], str) else form["type"][0]
        choices = tuple(choice for choice in form.get("enum", ()) if choice is not None)
        annotation = Literal[choices] if choices else KINDS[kind]
        fields[name] = (annotation | None, pydantic.Field(description=form.get("description"), ge=form.get("minimum")))
    return pydantic.create_model("Record", __doc__=schema.get("description"), **fields)


def conversation(job, text):
    schema = job["schema"]
    rules = (
        "Extract one record from the user's message, as JSON. Use null for what the message doesn't state. "
        f"If it holds no record, make every field null.\nSchema: {json.dumps(schema, ensure_ascii=False)}"
    )
    turns = [{"role": "system", "content": rules}]
    for example in job["examples"]:
        reply = json.dumps(example["expected"] or dict.fromkeys(schema["properties"]), ensure_ascii=False)
        turns += [{"role": "user", "content": example["text"]}, {"role": "assistant", "content": reply}]
    return [*turns, {"role": "user", "content": text}]


def with_instructor(client, model, messages):
    try:
        return instructor.from_openai(client, mode=instructor.Mode.JSON_SCHEMA).chat.completions.create(
            model="local", messages=messages, response_model=model, max_retries=1, temperature=0, max_tokens=MAX_TOKENS
        )
    except (InstructorRetryException, instructor.core.IncompleteOutputException):
        return None


def with_prompt_and_repair(client, model, messages):
    for _ in range(2):
        answer = client.chat.completions.create(model="local", messages=messages, temperature=0, max_tokens=MAX_TOKENS)
        reply = answer.choices[0].message.content or ""
        try:
            return model.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
        except pydantic.ValidationError as error:
            feedback = f"That is not valid:\n{error}\nSend the corrected JSON."
            messages = [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": feedback}]
    return None


def saved(found, schema):
    """What a careful user would keep: a record that says something and has the fields that can't be null."""
    record = found.model_dump() if found else {}
    needed = [name for name, form in schema["properties"].items() if "null" not in form["type"]]
    says_something = any(value is not None for value in record.values())
    return record if says_something and all(record[name] is not None for name in needed) else None


def main():
    job = json.load(sys.stdin)
    method = {"instructor": with_instructor, "plain": with_prompt_and_repair}[job["method"]]
    client = openai.OpenAI(base_url=job["url"], api_key=job["key"], max_retries=0)
    model = record_model(job["schema"])
    print("ready", flush=True)
    for text in job["texts"]:
        print(json.dumps(saved(method(client, model, conversation(job, text)), job["schema"])), flush=True)


if __name__ == "__main__":
    main()
