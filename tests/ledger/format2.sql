-- A ledger as format 2 wrote it, with a job that was killed half way. Every release must open it, so it is never edited.
PRAGMA application_id = 1129272394;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE audits (
            job TEXT NOT NULL, position INTEGER NOT NULL, record INTEGER NOT NULL, is_right INTEGER,
            UNIQUE (job, position, record));
INSERT INTO "audits" VALUES('8a26c12be32e',0,0,1);
CREATE TABLE batched (
            key TEXT PRIMARY KEY, batch TEXT NOT NULL, step TEXT NOT NULL, outline TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "batched" VALUES('e6713a828b7fff2c8df9045b4beb65b2a53b506ccbe49c6140b5e34bcdb39d12','d453e3454028a174','extract','{"max_output_tokens": 4096, "wants_json": true, "prefill": "", "logprobs": false, "options": ["SCHEMA", "MAX_TOKENS", "TEMPERATURE"]}');
CREATE TABLE batches (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, model TEXT NOT NULL, endpoint TEXT NOT NULL,
            created REAL NOT NULL, owner TEXT, provider_id TEXT);
INSERT INTO "batches" VALUES('d453e3454028a174','06c7ced320f1','openai:test','http://127.0.0.1:46023/v1',1.79828649136460804944e+09,NULL,'batch_0');
CREATE TABLE corrections (
            schema TEXT NOT NULL, key BLOB NOT NULL, run TEXT NOT NULL, text TEXT NOT NULL, records TEXT NOT NULL,
            UNIQUE (schema, key));
INSERT INTO "corrections" VALUES('1cda5748bc20730de1100d4a4bf2a1de8453a3fe9f55f73ab662b69f6be3d7bb',X'314F489F2F10E1B49927893248E103C7','8a26c12be32e','Dos carpetas','[{"item": "carpetas", "quantity": 2, "urgent": false}]');
CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL);
CREATE TABLE job_counts (
            job TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL, texts INTEGER NOT NULL,
            records INTEGER NOT NULL, PRIMARY KEY (job, status, reason)) WITHOUT ROWID;
INSERT INTO "job_counts" VALUES('8a26c12be32e','pending','',0,0);
INSERT INTO "job_counts" VALUES('8a26c12be32e','rejected','invalid',1,0);
INSERT INTO "job_counts" VALUES('8a26c12be32e','rejected','no_record',0,0);
INSERT INTO "job_counts" VALUES('8a26c12be32e','saved','',2,2);
INSERT INTO "job_counts" VALUES('97411c49671e','pending','',1,0);
INSERT INTO "job_counts" VALUES('97411c49671e','saved','',1,1);
CREATE TABLE job_files (job TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (job, name));
CREATE TABLE job_rows (
            job TEXT NOT NULL, position INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
            records INTEGER NOT NULL, key BLOB NOT NULL, text TEXT NOT NULL, outcome TEXT, correction TEXT,
            UNIQUE (job, position));
INSERT INTO "job_rows" VALUES('8a26c12be32e',0,'saved','',1,X'EEF1B3048EA1FD0F5CAC84D13E4FFAF3','["1", "4 gomas", null, {}]','[[[{"item":"gomas","quantity":4,"urgent":false},{"spans":{"item":{"start":2,"end":7,"text":"gomas","match":"exact"},"quantity":{"start":0,"end":1,"text":"4","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]',NULL);
INSERT INTO "job_rows" VALUES('8a26c12be32e',1,'saved','',1,X'314F489F2F10E1B49927893248E103C7','["2", "Dos carpetas", null, {}]','[[],[["no_record","the model found no record in the text",null,false]],null,"openai:test",false,false,false,false]','[[[{"item":"carpetas","quantity":2,"urgent":false},{"spans":{"item":{"start":4,"end":12,"text":"carpetas","match":"exact"},"quantity":{"start":0,"end":3,"text":"Dos","match":"exact"}},"unchecked":["urgent"]},null]],[],null,null,false,false,false,true]');
INSERT INTO "job_rows" VALUES('8a26c12be32e',2,'rejected','invalid',0,X'D49838612302AC2A73E26899A4B006A8','["3", "50 folios", null, {}]','[[],[["invalid","quantity: 50 is greater than the maximum of 20","quantity",true]],null,"openai:test",false,false,false,false]',NULL);
INSERT INTO "job_rows" VALUES('97411c49671e',0,'saved','',1,X'AB591F91725FE5BD0989B341C1CA1E38','["1", "3 l\u00e1pices", null, {}]','[[[{"item":"l\u00e1pices","quantity":3,"urgent":false},{"spans":{"item":{"start":2,"end":9,"text":"l\u00e1pices","match":"exact"},"quantity":{"start":0,"end":1,"text":"3","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]',NULL);
INSERT INTO "job_rows" VALUES('97411c49671e',1,'pending','',0,X'C8050E607FC44FD2DC7D2BCB31E44904','["2", "5 tizas", null, {}]',NULL,NULL);
CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, created REAL NOT NULL, status TEXT NOT NULL,
            owner TEXT, error TEXT, warnings TEXT NOT NULL DEFAULT '[]', paid_before TEXT,
            request TEXT NOT NULL, result TEXT);
INSERT INTO "jobs" VALUES('8a26c12be32e','extract','',1.79828649396435809133e+09,'done','9311:18546.7',NULL,'[]',NULL,'{"modelType": "openai", "modelId": "test", "maxOutputTokens": null, "maxCalls": null, "maxTokens": null, "maxCost": null, "deadline": null, "fresh": false, "mask": true, "fields": "item:str, quantity:int 1..20, urgent:bool", "schema": null, "examples": [], "instructions": null, "many": false, "repairs": 1, "pack": 1, "escalate": null, "minConfidence": null, "limit": null, "textColumn": null, "idColumn": null, "keepColumns": [], "sheet": null, "encoding": null, "referenceDate": null, "dateColumn": null, "dateOrder": null, "header": null, "readAs": null}','{"schema": {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1, "maximum": 20}, "urgent": {"type": "boolean"}}, "required": ["item", "quantity", "urgent"], "additionalProperties": false}, "fields": {"item": {"type": ["string"], "enum": null, "format": null}, "quantity": {"type": ["integer"], "enum": null, "format": null}, "urgent": {"type": ["boolean"], "enum": null, "format": null}}, "many": false, "limit": null, "texts": 3, "saved": 1, "rejected": 2, "pending": 0, "records": 1, "partly_saved": 0, "reject_rate": 0.6666666666666666, "reasons": {"invalid": 1, "no_record": 1}, "texts_with_rejects": {"invalid": 1, "no_record": 1}, "advice": []}');
INSERT INTO "jobs" VALUES('3e1ae3ffd3ba','plan','Ana tiene 2 horas.',1.79828649487962532039e+09,'done','9311:18546.7',NULL,'[]',NULL,'{"modelType": "openai", "modelId": "test", "maxOutputTokens": null, "maxCalls": null, "maxTokens": null, "maxCost": null, "deadline": null, "fresh": false, "mask": true, "mission": "Ana tiene 2 horas.", "constraints": {"resources": [{"name": "Ana", "hours": 2}], "tasks": [{"name": "caja", "participants": ["Ana"], "hours": 1}]}, "check": true, "compare": false, "maxSteps": 15}','{"verdict": "feasible", "reason": null, "schedule": [{"task": "caja", "resource": "Ana", "start": 0, "end": 1}], "timeline": "      0 h                                          1 h\ncaja  \u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588", "deficits": [], "conflicts": [], "changes": [], "constraints": {"resources": [{"name": "Ana", "hours": 2}], "tasks": [{"name": "caja", "participants": ["Ana"], "hours": 1}]}, "constraints_source": "given", "rules": ["caja takes 1 hour in one go, with Ana.", "Ana has 2 hours."], "final_plan": "All will be done by evening.", "disagreements": [], "steps": ["Count the hours", "Share them out"], "findings": [{"step": "Count the hours", "text": "Finding 1.", "error": null, "after": []}, {"step": "Share them out", "text": "Finding 2.", "error": null, "after": []}], "one_shot": null, "flow": {"calls": 4, "input_tokens": 259, "output_tokens": 27, "cost": null, "seconds": 0.027}, "extraction": {"calls": 0, "input_tokens": 0, "output_tokens": 0, "cost": 0.0, "seconds": 0.0}, "trace": [{"phase": "steps", "step": null, "model": "openai:test", "from_ledger": false, "input_tokens": 61, "output_tokens": 13, "cost": null, "seconds": 0.008}, {"phase": "analysis", "step": 2, "model": "openai:test", "from_ledger": false, "input_tokens": 37, "output_tokens": 3, "cost": null, "seconds": 0.012}, {"phase": "analysis", "step": 1, "model": "openai:test", "from_ledger": false, "input_tokens": 37, "output_tokens": 3, "cost": null, "seconds": 0.012}, {"phase": "synthesis", "step": null, "model": "openai:test", "from_ledger": false, "input_tokens": 124, "output_tokens": 8, "cost": null, "seconds": 0.007}], "warnings": [], "error": null, "model": "openai:test", "fallback": false, "recorded": false, "seconds": 5.0442558729992015, "calls": 4, "input_tokens": 259, "output_tokens": 27, "cost": null, "markdown": "## Verdict: feasible\n\nThe solver''s verdict, on the constraints that you gave.\n\n| Task | Who | Start (h) | End (h) |\n| --- | --- | --- | --- |\n| caja | Ana | 0 | 1 |\n\n```text\n      0 h                                          1 h\ncaja  \u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\u2588\n```\n\n## The model''s plan\n\n> All will be done by evening.\n\n## Constraints, given\n\n- caja takes 1 hour in one go, with Ana.\n- Ana has 2 hours.\n"}');
INSERT INTO "jobs" VALUES('97411c49671e','extract','',1.79828650002609014514e+09,'running','9311:18546.7',NULL,'[]',NULL,'{"modelType": "openai", "modelId": "test", "maxOutputTokens": null, "maxCalls": null, "maxTokens": null, "maxCost": null, "deadline": null, "fresh": false, "mask": true, "fields": "item:str, quantity:int 1..20, urgent:bool", "schema": null, "examples": [], "instructions": null, "many": false, "repairs": 1, "pack": 1, "escalate": null, "minConfidence": null, "limit": null, "textColumn": null, "idColumn": null, "keepColumns": [], "sheet": null, "encoding": null, "referenceDate": null, "dateColumn": null, "dateOrder": null, "header": null, "readAs": null}','{"schema": {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1, "maximum": 20}, "urgent": {"type": "boolean"}}, "required": ["item", "quantity", "urgent"], "additionalProperties": false}, "fields": {"item": {"type": ["string"], "enum": null, "format": null}, "quantity": {"type": ["integer"], "enum": null, "format": null}, "urgent": {"type": ["boolean"], "enum": null, "format": null}}, "many": false, "limit": null}');
CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT);
INSERT INTO "outcomes" VALUES('06c7ced320f1','1','pending',NULL);
INSERT INTO "outcomes" VALUES('8a26c12be32e','1','saved',NULL);
INSERT INTO "outcomes" VALUES('8a26c12be32e','2','rejected','no_record');
INSERT INTO "outcomes" VALUES('8a26c12be32e','3','rejected','invalid');
INSERT INTO "outcomes" VALUES('3e1ae3ffd3ba','mission','feasible',NULL);
CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL);
INSERT INTO "replies" VALUES(1,'4e6deea1150bd049a864ee7369981357667f95c1a2998ea90fc11a9aeafdd637','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,196,17,NULL);
INSERT INTO "replies" VALUES(2,'e1cab2a779e076d8d02781b803bc4c8210381d6feb563cbb4dedef12c6883611','openai:test','extract','{"records": []}','end','[]',1,197,4,NULL);
INSERT INTO "replies" VALUES(3,'61ad01f3ae1f944768710985dcffec0430d3050fef356e62801a409e6a5ba605','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,197,17,NULL);
INSERT INTO "replies" VALUES(4,'a3a4564ac8c9b8ef128f39438e19eede808db53ee11e3603eb77307febe34864','openai:test','steps','{"steps": ["Count the hours", "Share them out"]}','end','[]',1,61,13,NULL);
INSERT INTO "replies" VALUES(5,'bef73714909023ab00b41cbf2a6f732cad6486a6578413a1525503a3aca1f4dd','openai:test','analysis 2','Finding 2.','end','[]',1,37,3,NULL);
INSERT INTO "replies" VALUES(6,'a6675ed57a831d86c65ff88a12a336cc6a2d02470146599eef3a94d07dc73489','openai:test','analysis 1','Finding 1.','end','[]',1,37,3,NULL);
INSERT INTO "replies" VALUES(7,'3e6e4fbbb93283ddade7eddec374309cb9ceb8303c0c95d9794b6046c85276cb','openai:test','synthesis','All will be done by evening.','end','[]',1,124,8,NULL);
INSERT INTO "replies" VALUES(8,'b8beca949cd437587ee972d49d2e9efc4f85655cbf0954bce1dff5f2e9404940','openai:test','extract','{"records": [{"item": "lápices", "quantity": 3, "urgent": false}]}','end','[]',1,197,17,NULL);
CREATE TABLE reports (run TEXT PRIMARY KEY, report TEXT NOT NULL);
INSERT INTO "reports" VALUES('3e1ae3ffd3ba','{"verdict": "feasible", "schedule": [{"task": "caja", "resource": "Ana", "start": 0, "end": 1}], "deficits": [], "conflicts": [], "changes": [], "constraints_source": "given"}');
CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0);
INSERT INTO "runs" VALUES('06c7ced320f1','extract','openai:test',1.79828649108331203466e+09,'stopped',4.15884175999963190406e-01,0,0,0,0.0);
INSERT INTO "runs" VALUES('8a26c12be32e','extract','openai:test',1.79828649398565483096e+09,'done',7.48551069002132862806e-01,3,590,38,NULL);
INSERT INTO "runs" VALUES('3e1ae3ffd3ba','plan','openai:test',1.79828649488639879224e+09,'done',5.04943841099884593859e+00,4,259,27,NULL);
INSERT INTO "runs" VALUES('97411c49671e','extract','openai:test',1.79828650003585791593e+09,'unfinished',8.94924300155253149569e-03,1,197,17,NULL);
CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID;
INSERT INTO "uses" VALUES('8a26c12be32e',1);
INSERT INTO "uses" VALUES('8a26c12be32e',2);
INSERT INTO "uses" VALUES('8a26c12be32e',3);
INSERT INTO "uses" VALUES('3e1ae3ffd3ba',4);
INSERT INTO "uses" VALUES('3e1ae3ffd3ba',5);
INSERT INTO "uses" VALUES('3e1ae3ffd3ba',6);
INSERT INTO "uses" VALUES('3e1ae3ffd3ba',7);
INSERT INTO "uses" VALUES('97411c49671e',8);
CREATE TABLE verdicts (key BLOB NOT NULL UNIQUE, replies TEXT NOT NULL, verdict TEXT NOT NULL);
INSERT INTO "verdicts" VALUES(X'64E9161DD5542FC07AA2722BF6E24E6C','[1]','[[[{"item":"gomas","quantity":4,"urgent":false},{"spans":{"item":{"start":2,"end":7,"text":"gomas","match":"exact"},"quantity":{"start":0,"end":1,"text":"4","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'82EB8406569E71C3DB01A2CD81C52503','[2]','[[],[["no_record","the model found no record in the text",null,false]],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'A98663FD9A4E6564AE75B3B324F259C9','[3]','[[],[["invalid","quantity: 50 is greater than the maximum of 20","quantity",true]],null,"openai:test",false,false,false,false]');
CREATE INDEX replies_by_key ON replies (key);
CREATE INDEX uses_by_reply ON uses (reply);
CREATE INDEX outcomes_by_run ON outcomes (run);
CREATE INDEX files_by_reply ON files (reply);
CREATE INDEX batched_by_batch ON batched (batch);
CREATE INDEX job_rows_by_key ON job_rows (job, key);
CREATE INDEX job_rows_by_status ON job_rows (job, status, position);
CREATE INDEX job_rows_by_reason ON job_rows (job, reason, position) WHERE reason != '';
CREATE TRIGGER job_rows_counted AFTER UPDATE ON job_rows BEGIN
            UPDATE job_counts SET texts = texts - 1, records = records - old.records
                WHERE job = old.job AND status = old.status AND reason = old.reason;
            INSERT INTO job_counts VALUES (new.job, new.status, new.reason, 1, new.records)
                ON CONFLICT (job, status, reason) DO UPDATE SET texts = texts + 1, records = records + new.records;
        END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('replies',8);
COMMIT;
