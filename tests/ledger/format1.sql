-- A ledger as format 1 wrote it. Every release must open it, so it is never edited.
PRAGMA application_id = 1129272394;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL);
CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT);
INSERT INTO "outcomes" VALUES('8d1ab6f7c38e','pedidos.csv:2','saved',NULL);
INSERT INTO "outcomes" VALUES('8d1ab6f7c38e','pedidos.csv:3','rejected','empty');
CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL);
INSERT INTO "replies" VALUES(1,'5f653d380b180c98c4edef1c39e7c2f7225cee055e721e098e263748af161176','openai:gpt-4o','extract','{"item": "lápices"}','end','[["{\"item\": \"", -0.01], ["l\u00e1pices\"}", -0.5]]',1,20,8,0.00013);
CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0);
INSERT INTO "runs" VALUES('8d1ab6f7c38e','extract','openai:gpt-4o',1.79822722661485981943e+09,'done',1.02495800001634052023e-03,0,0,0,0.0);
CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID;
INSERT INTO "uses" VALUES('8d1ab6f7c38e',1);
CREATE INDEX replies_by_key ON replies (key);
CREATE INDEX uses_by_reply ON uses (reply);
CREATE INDEX outcomes_by_run ON outcomes (run);
CREATE INDEX files_by_reply ON files (reply);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('replies',1);
COMMIT;
