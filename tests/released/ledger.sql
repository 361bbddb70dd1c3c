PRAGMA application_id = 1129272394;
PRAGMA user_version = 3;
BEGIN TRANSACTION;
CREATE TABLE audits (
            job TEXT NOT NULL, position INTEGER NOT NULL, record INTEGER NOT NULL, is_right INTEGER,
            UNIQUE (job, position, record));
INSERT INTO "audits" VALUES('23f38b1658ed',2,0,0);
INSERT INTO "audits" VALUES('23f38b1658ed',0,0,NULL);
CREATE TABLE batched (
            key TEXT PRIMARY KEY, batch TEXT NOT NULL, step TEXT NOT NULL, outline TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE batches (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, model TEXT NOT NULL, endpoint TEXT NOT NULL,
            created REAL NOT NULL, owner TEXT, provider_id TEXT);
CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL);
CREATE TABLE job_counts (
            job TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL, texts INTEGER NOT NULL,
            records INTEGER NOT NULL, PRIMARY KEY (job, status, reason)) WITHOUT ROWID;
INSERT INTO "job_counts" VALUES('23f38b1658ed','pending','',0,0);
INSERT INTO "job_counts" VALUES('23f38b1658ed','rejected','invalid',1,0);
INSERT INTO "job_counts" VALUES('23f38b1658ed','rejected','not_in_source',0,0);
INSERT INTO "job_counts" VALUES('23f38b1658ed','saved','',2,2);
CREATE TABLE job_files (job TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (job, name));
CREATE TABLE job_rows (
            job TEXT NOT NULL, position INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
            records INTEGER NOT NULL, key BLOB NOT NULL, text TEXT NOT NULL, outcome TEXT, correction TEXT, words TEXT, facts TEXT, confidence REAL, failure TEXT,
            UNIQUE (job, position));
INSERT INTO "job_rows" VALUES('23f38b1658ed',0,'saved','',1,X'322CB771D20728B74DFCA43C76A953F7','{"id": "1", "text": "Enviad 12 l\u00e1pices.", "reference_date": null, "kept": {}}','{"version":1,"records":[{"data":{"item":"l\u00e1pices","quantity":12,"urgent":false},"evidence":{"spans":{"item":{"start":10,"end":17,"text":"l\u00e1pices","match":"exact"},"quantity":{"start":7,"end":9,"text":"12","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}',NULL,'
1
 enviad 12 lapices lapices 12 ','{"item": " lapices ", "quantity": " 12 ", "urgent": " no false "}',NULL,NULL);
INSERT INTO "job_rows" VALUES('23f38b1658ed',1,'saved','',1,X'7BAAFB380CB8D9857F8F0F19DABBABB8','{"id": "2", "text": "Enviad 5 pilas.", "reference_date": null, "kept": {}}','{"version":1,"records":[],"rejections":[{"reason":"not_in_source","detail":"item: \"l\u00e1pices\" is not in the text; quantity: 12 is not a complete number of the text","field":"item","final":false,"draft":{"item":"l\u00e1pices","quantity":12,"urgent":false},"objections":[{"path":"item","code":"text_not_found","params":{"value":"l\u00e1pices"},"spans":[]},{"path":"quantity","code":"number_not_found","params":{"value":12},"spans":[]}]}],"model":"openai:test","read_by":"model"}','{"version":1,"records":[{"data":{"item":"pilas","quantity":5,"urgent":false},"evidence":{"spans":{"item":{"start":9,"end":14,"text":"pilas","match":"exact"},"quantity":{"start":7,"end":8,"text":"5","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"corrected":true}','
2
 enviad 5 pilas pilas 5 ','{"item": " pilas ", "quantity": " 5 ", "urgent": " no false "}',NULL,NULL);
INSERT INTO "job_rows" VALUES('23f38b1658ed',2,'rejected','invalid',0,X'1AE30E82D277F660F25BBAC4FF2AAE89','{"id": "3", "text": "Ayer llegaron 12 l\u00e1pices.", "reference_date": null, "kept": {}}','{"version":1,"records":[{"data":{"item":"l\u00e1pices","quantity":12,"urgent":false},"evidence":{"spans":{"item":{"start":17,"end":24,"text":"l\u00e1pices","match":"exact"},"quantity":{"start":14,"end":16,"text":"12","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}',NULL,'
3
 ayer llegaron 12 lapices lapices 12 ','{"item": " lapices ", "quantity": " 12 ", "urgent": " no false ", "!": ""}',NULL,NULL);
CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, created REAL NOT NULL, status TEXT NOT NULL,
            owner TEXT, error TEXT, warnings TEXT NOT NULL DEFAULT '[]', paid_before TEXT,
            request TEXT NOT NULL, result TEXT);
INSERT INTO "jobs" VALUES('23f38b1658ed','extract','almacén',1.79877900155412745472e+09,'done','23960:958.2',NULL,'[]',NULL,'{"modelType": "openai", "modelId": "test", "maxOutputTokens": null, "maxCalls": null, "maxTokens": null, "maxCost": null, "deadline": null, "reasoningEffort": null, "fresh": false, "mask": true, "fields": "item:str, quantity:int 1..20, urgent:bool", "schema": null, "instructions": null, "many": false, "rule": [], "compute": {}, "catalogue": {}, "keepDoubtful": false, "task": "almac\u00e9n", "textColumn": null, "idColumn": null, "keepColumns": [], "sheet": null, "encoding": null, "referenceDate": null, "dateColumn": null, "dateOrder": null, "header": null, "readAs": null, "attachments": false, "since": null, "perFile": {}, "examples": [], "repairs": 1, "pack": 1, "escalate": null, "minConfidence": null, "reader": false, "learn": false, "limit": null, "start": true}','{"schema": {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1, "maximum": 20}, "urgent": {"type": "boolean"}}, "required": ["item", "quantity", "urgent"], "additionalProperties": false}, "fields": {"item": {"type": ["string"], "enum": null, "format": null}, "quantity": {"type": ["integer"], "enum": null, "format": null}, "urgent": {"type": ["boolean"], "enum": null, "format": null}}, "task": "almac\u00e9n", "reader": false, "many": false, "keep_doubtful": false, "limit": null, "advice": [], "drift": null, "learning": null}');
CREATE TABLE label_uses (run TEXT NOT NULL, label INTEGER NOT NULL, PRIMARY KEY (run, label)) WITHOUT ROWID;
CREATE TABLE labels (
            id INTEGER PRIMARY KEY AUTOINCREMENT, task TEXT NOT NULL, text TEXT NOT NULL, day TEXT,
            fields TEXT NOT NULL, records TEXT NOT NULL, is_right INTEGER NOT NULL, author TEXT NOT NULL,
            made REAL NOT NULL, run TEXT);
INSERT INTO "labels" VALUES(1,'pedidos','Faltan 7 pinceles, es urgente',NULL,'["item", "quantity", "urgent"]','[{"item": "pinceles", "quantity": 7, "urgent": true}]',1,'file',1.79877899991473412513e+09,NULL);
INSERT INTO "labels" VALUES(2,'pedidos','Two staplers for room 14, please.',NULL,'["item", "quantity", "urgent"]','[{"item": "staplers", "quantity": 2, "urgent": false}]',1,'file',1.7987789999147984982e+09,NULL);
INSERT INTO "labels" VALUES(3,'pedidos','Nos vemos el lunes en la sala de profesores',NULL,'["item", "quantity", "urgent"]','[]',1,'file',1.79877899991482257842e+09,NULL);
INSERT INTO "labels" VALUES(4,'fields:product,units','Traed 9 sillas',NULL,'["product", "units"]','[{"product": "sillas", "units": 9}]',1,'file',1.79877900029775118825e+09,NULL);
INSERT INTO "labels" VALUES(5,'almacén','Enviad 5 pilas.',NULL,'["item", "quantity", "urgent"]','[{"item": "pilas", "quantity": 5, "urgent": false}]',1,'correction',1.79877900191249823569e+09,'23f38b1658ed');
INSERT INTO "labels" VALUES(6,'almacén','Ayer llegaron 12 lápices.',NULL,'["item", "quantity", "urgent"]','[{"item": "l\u00e1pices", "quantity": 12, "urgent": false}]',0,'audit',1.79877900192571568488e+09,'23f38b1658ed');
CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT);
INSERT INTO "outcomes" VALUES('c33d484ddced','1','saved',NULL);
INSERT INTO "outcomes" VALUES('c33d484ddced','2','rejected','no_record');
INSERT INTO "outcomes" VALUES('c33d484ddced','3','rejected','invalid');
INSERT INTO "outcomes" VALUES('ebbc9c84cb8c','1','saved',NULL);
INSERT INTO "outcomes" VALUES('2ff3fa78376c','1','saved',NULL);
INSERT INTO "outcomes" VALUES('3e56f36d449e','1','saved',NULL);
INSERT INTO "outcomes" VALUES('0612633835f2','1','saved',NULL);
INSERT INTO "outcomes" VALUES('d13990b70b47','1','saved',NULL);
INSERT INTO "outcomes" VALUES('5da75143a730','1','saved',NULL);
INSERT INTO "outcomes" VALUES('5535ca7dd410','1','saved',NULL);
INSERT INTO "outcomes" VALUES('5535ca7dd410','2','rejected','no_record');
INSERT INTO "outcomes" VALUES('f7d7438fc8dd','attempt 1','failed',NULL);
INSERT INTO "outcomes" VALUES('f7d7438fc8dd','attempt 2','success',NULL);
INSERT INTO "outcomes" VALUES('e57252e787e1','mission','infeasible',NULL);
INSERT INTO "outcomes" VALUES('7230f65025da','1','saved',NULL);
INSERT INTO "outcomes" VALUES('23f38b1658ed','1','saved',NULL);
INSERT INTO "outcomes" VALUES('23f38b1658ed','2','rejected','not_in_source');
INSERT INTO "outcomes" VALUES('23f38b1658ed','3','saved',NULL);
CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL);
INSERT INTO "replies" VALUES(1,'3980da856b4eea4d19910c9a47052c9ca694a706b2f4834f6bd88cc8b973474e','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,198,17,NULL);
INSERT INTO "replies" VALUES(2,'b473ead977791de5ae5dbd3110e7b61322e6cda6c6899a1b08e4d2887890b71a','openai:test','extract','{"records": []}','end','[]',1,199,4,NULL);
INSERT INTO "replies" VALUES(3,'94b0c96a29bf91fd9085ebd4b8245f28e9d3622e4a7718d92fa7ce8842d52ea6','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,198,17,NULL);
INSERT INTO "replies" VALUES(4,'9a25b3e9755ad618b13448d840721b83a2c2d3f0082d3cafdd9b4e2d805aa269','openai:test','extract','{"records": [{"item": "mapas", "quantity": 5, "urgent": false, "due": "2026-03-06"}]}','end','[]',1,246,22,NULL);
INSERT INTO "replies" VALUES(5,'f08fd2a798ec5989b37692fcce2c98a7ee038e8dda01ebda74427f1ec4b31c78','openai:test','extract','{"records": [{"item": "gomas", "quantity": 2, "urgent": false}, {"item": "tizas", "quantity": 3, "urgent": false}]}','end','[]',1,192,29,NULL);
INSERT INTO "replies" VALUES(6,'d7230505a612f4c51ee3f48aa056750877ec00b7f4f57c9db272da4429ffbe88','openai:test','extract','{"records": [{"item": "rulers", "quantity": 6, "urgent": false}]}','end','[]',1,268,17,NULL);
INSERT INTO "replies" VALUES(7,'eceaafc477eb7852ba7c250a6d98e0a26a1f3a6392166d97cea896a3e78a8097','openai:test','extract','{"records": [{"item": "reglas", "quantity": "tres", "urgent": false}]}','end','[]',1,198,18,NULL);
INSERT INTO "replies" VALUES(8,'b4bb6bf51ab287e6a685f252cb5d325e30bc38ce8f6eb40d9bf3aa7b58ac9a28','openai:test','extract','{"records": [{"item": "reglas", "quantity": 3, "urgent": false}]}','end','[]',1,260,17,NULL);
INSERT INTO "replies" VALUES(9,'8c9bc66dcd5039c451aab3e5b13f3804b567bcf511e324a4c148c4ce68f4e34a','openai:test','extract','{"records": [{"quantity": 3, "price": 12.5, "amount": 50}]}','end','[]',1,206,15,NULL);
INSERT INTO "replies" VALUES(10,'43c76c98e6ff4061567d3e36d59e8040a87092dc36c4d85b68e6e8dcad970c24','openai:test','extract','{"records": [{"quantity": 3, "price": 12.5, "amount": 37.5}]}','end','[]',1,289,16,NULL);
INSERT INTO "replies" VALUES(11,'06d3aebe80d2f4c25c949f8692fec3ec4abc519bf2a77246e246ce30e02bcda7','openai:test','extract','{"records": [{"item": "tizas", "quantity": 12, "urgent": false, "mail": "[EMAIL_X1]"}]}','end','[]',1,216,22,NULL);
INSERT INTO "replies" VALUES(12,'70edff11346c24fe6529b17b88ad984878d5b7ab0f3ed04e4e1be9820fdcfdbb','openai:test','pack','{"messages": [{"message": 1, "records": [{"item": "sobres", "quantity": 8, "urgent": false}]}, {"message": 2, "records": []}]}','end','[]',1,242,32,NULL);
INSERT INTO "replies" VALUES(13,'c38cca953c51fe3251779534976a905eade3e528a8deb570378e4be1d19eb198','openai:test','extract','[{"records": [{"item": "sobres", "quantity": 8, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(14,'a23e9ae0959b0fddf646ee28c79b9ffa3402677b681105538ddc32b820f8cb3b','openai:test','extract','[{"records": []}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(15,'803bc7e5c93be2fd58bc1b90cd62140b1005cc0500e3e7b27c9c9711bb1df094','openai:test','program','```python
print(total)
```','end','[]',1,164,7,NULL);
INSERT INTO "replies" VALUES(16,'2575a0705752c7471335222cf466f0bc55f053161e950177ae30a671257fc88e','bubblewrap','execution','{"stdout": "", "stderr": "Traceback (most recent call last):\n  File \"/input/_program.py\", line 1, in <module>\n    print(total)\n          ^^^^^\nNameError: name ''total'' is not defined\n", "exit_code": 1, "limit": null, "seconds": 0.02871749999997064, "left_out": []}','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(17,'70ce7b9721a3b16476f62debfe3f19b19de0d3ba29a47492650bda60d8fb2f86','openai:test','program','```python
print(sum(range(11)))
```','end','[]',1,225,9,NULL);
INSERT INTO "replies" VALUES(18,'66a831cb14f658fd34803f5ea23fd410d9cc7c8c1ffd855c612afaac603cf507','bubblewrap','execution','{"stdout": "55\n", "stderr": "", "exit_code": 0, "limit": null, "seconds": 0.04528953900000943, "left_out": []}','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(19,'e679eb093bba8614a36e6c5cb29740a397c88bf28f90fd62467260e9c0bdca27','openai:test','extract','{"records": [{"resources": [{"name": "Green Lantern", "skills": ["light"], "hours": 4}], "tasks": [{"name": "Doctor Light", "needs": "light", "hours": 2}, {"name": "Solomon Grundy", "needs": "light", "hours": 2}, {"name": "The Shade", "needs": "light", "hours": 2}]}]}','end','[]',1,1008,68,NULL);
INSERT INTO "replies" VALUES(20,'38611a056b2263b26564c11bb3e941926dea85d1201b826b15cd97e0924fe1ca','openai:test','steps','{"steps": ["Count the hours", "Share them out"]}','end','[]',1,113,13,NULL);
INSERT INTO "replies" VALUES(21,'4ad00fbf03a73d7752c09a2d38a78cd9f6ace166ada8f5b4b496e1ebb2e2daaa','openai:test','analysis 1','Finding 1.','end','[]',1,89,3,NULL);
INSERT INTO "replies" VALUES(22,'46fbccf63c9c70555bec152106ac6adcf248a8668f8243638fe58023e9dba466','openai:test','analysis 2','Finding 2.','end','[]',1,89,3,NULL);
INSERT INTO "replies" VALUES(23,'3d653c9a4b6136cf7027858d4814fa0060f443e71c5ac4c644e76321bf22728f','openai:test','synthesis','It can''t be done.','end','[]',1,265,5,NULL);
INSERT INTO "replies" VALUES(24,'d962ada5c42e58a686838371367c8fd8f66feb8dc706bdde00a2d86b5bd66202','openai:test','chat','{"rooms": ["library", "music room", "labor','length','[]',1,15,11,NULL);
INSERT INTO "replies" VALUES(25,'2e68eb7dca0840b4c80966b32b5fe815a312df1c1698478bcd2d00a887928561','openai:test','chat.continue','["library", "music room", "laboratory", "staff room"]}','end','[]',1,87,14,NULL);
INSERT INTO "replies" VALUES(26,'22550502454b24ebe0d69c66c6cda04eecd23ba914576e7a1aee991f86e56ccb','openai:test','extract','{"records": [{"item": "carpetas", "quantity": 11, "urgent": false}]}','end','[]',1,250,18,NULL);
INSERT INTO "replies" VALUES(27,'a0b8f7bb09ef0ccbcd02c6beae87f16cc5d009c37e5b1e98277c9e7d8c40db05','openai:test','extract','{"records": [{"item": "lápices", "quantity": 12, "urgent": false}]}','end','[]',1,199,17,NULL);
INSERT INTO "replies" VALUES(28,'79773b46429063e44218e5ee160a2f8851e1c576ca2a58c42246a989b3608aba','openai:test','extract','{"records": [{"item": "lápices", "quantity": 12, "urgent": false}]}','end','[]',1,198,17,NULL);
INSERT INTO "replies" VALUES(29,'3bfa4a242b2717e374d66f99c83c55a94b87134334af6d480a72ef6429af8cfc','openai:test','extract','{"records": [{"item": "lápices", "quantity": 12, "urgent": false}]}','end','[]',1,201,17,NULL);
CREATE TABLE reports (run TEXT PRIMARY KEY, report TEXT NOT NULL);
INSERT INTO "reports" VALUES('f7d7438fc8dd','{"status": "success", "verified": false, "response": "55", "attempts": [{"attempt": 1, "code": "print(total)", "output": "", "error": {"$phrase": ["The program failed with exit status 1.\nTraceback (most recent call last):\n  File \"/input/_program.py\", line 1, in <module>\n    print(total)\n          ^^^^^\nNameError: name ''total'' is not defined", "El programa fall\u00f3, con el c\u00f3digo 1.\nTraceback (most recent call last):\n  File \"/input/_program.py\", line 1, in <module>\n    print(total)\n          ^^^^^\nNameError: name ''total'' is not defined", "The program failed with exit status 1.\nTraceback (most recent call last):\n  File \"/input/_program.py\", line 1, in <module>\n    print(total)\n          ^^^^^\nNameError: name ''total'' is not defined"]}}, {"attempt": 2, "code": "print(sum(range(11)))", "output": "55\n", "error": null}], "files": {}, "warnings": []}');
INSERT INTO "reports" VALUES('e57252e787e1','{"verdict": "infeasible", "schedule": [], "deficits": [{"needs": "light", "hours": 2, "tasks": ["Doctor Light", "Solomon Grundy", "The Shade"]}], "conflicts": [{"$phrase": ["Doctor Light takes 2 hours in one go, with light (from Green Lantern).", "Doctor Light lleva 2 horas de un tir\u00f3n, con light (de Green Lantern).", "Doctor Light takes 2 hours in one go, with light (from Green Lantern)."]}, {"$phrase": ["Solomon Grundy takes 2 hours in one go, with light (from Green Lantern).", "Solomon Grundy lleva 2 horas de un tir\u00f3n, con light (de Green Lantern).", "Solomon Grundy takes 2 hours in one go, with light (from Green Lantern)."]}, {"$phrase": ["The Shade takes 2 hours in one go, with light (from Green Lantern).", "The Shade lleva 2 horas de un tir\u00f3n, con light (de Green Lantern).", "The Shade takes 2 hours in one go, with light (from Green Lantern)."]}, {"$phrase": ["Green Lantern has 4 hours.", "Green Lantern tiene 4 horas.", "Green Lantern has 4 hours."]}], "changes": [{"$phrase": ["Give Green Lantern 2 hours more.", "Da a Green Lantern 2 horas m\u00e1s.", "Give Green Lantern 2 hours more."]}], "constraints_source": "extracted"}');
CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0);
INSERT INTO "runs" VALUES('c33d484ddced','extract','openai:test',1.79877899741658782957e+09,'done',3.33173902999988058581e-01,3,595,38,NULL);
INSERT INTO "runs" VALUES('ebbc9c84cb8c','extract','openai:test',1.79877899777310347557e+09,'done',1.79324630000792240025e-02,1,246,22,NULL);
INSERT INTO "runs" VALUES('2ff3fa78376c','extract','openai:test',1.79877899780525159841e+09,'done',2.60161119999793299939e-02,1,192,29,NULL);
INSERT INTO "runs" VALUES('3e56f36d449e','extract','openai:test',1.79877899784507966039e+09,'done',1.52776740000035715638e-02,1,268,17,NULL);
INSERT INTO "runs" VALUES('0612633835f2','extract','openai:test',1.79877899788019204136e+09,'done',2.43159679999962463625e-02,2,458,35,NULL);
INSERT INTO "runs" VALUES('d13990b70b47','extract','openai:test',1.79877899791419982905e+09,'done',3.70227799999156559351e-02,2,495,31,NULL);
INSERT INTO "runs" VALUES('5da75143a730','extract','openai:test',1.79877899797200775143e+09,'done',0.00785218500004703,1,216,22,NULL);
INSERT INTO "runs" VALUES('5535ca7dd410','extract','openai:test',1.79877899800239300729e+09,'done',2.13360459999876184156e-02,1,242,32,NULL);
INSERT INTO "runs" VALUES('f7d7438fc8dd','code','openai:test',1.79877899838538384434e+09,'done',1.91875471999992441851e-01,2,389,16,NULL);
INSERT INTO "runs" VALUES('e57252e787e1','plan','openai:test',1.79877899863615941999e+09,'done',8.22082256000044253596e-01,5,1564,92,NULL);
INSERT INTO "runs" VALUES('23acc97c95b6','json chat','openai:test',1.7987789994705972672e+09,'done',0.00798415200006275,2,102,25,NULL);
INSERT INTO "runs" VALUES('7230f65025da','extract','openai:test',1.79877900044422030451e+09,'done',8.72846200002186378696e-03,1,250,18,NULL);
INSERT INTO "runs" VALUES('23f38b1658ed','extract','openai:test',1798779001.56479,'done',3.2112358400001994596e-01,3,598,51,NULL);
CREATE TABLE spending (
            day TEXT PRIMARY KEY, calls INTEGER NOT NULL, tokens INTEGER NOT NULL, cost REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE tasks (
            name TEXT PRIMARY KEY, changed REAL NOT NULL, request TEXT NOT NULL, taught TEXT, reader BLOB,
            meter TEXT);
INSERT INTO "tasks" VALUES('almacén',1.79877900155538463598e+09,'{"schema": {"type": "object", "properties": {"item": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1, "maximum": 20}, "urgent": {"type": "boolean"}}, "required": ["item", "quantity", "urgent"], "additionalProperties": false}, "instructions": null, "many": false, "rule": [], "compute": {}, "catalogue": {}, "keepDoubtful": false}',NULL,NULL,NULL);
CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID;
INSERT INTO "uses" VALUES('c33d484ddced',1);
INSERT INTO "uses" VALUES('c33d484ddced',2);
INSERT INTO "uses" VALUES('c33d484ddced',3);
INSERT INTO "uses" VALUES('ebbc9c84cb8c',4);
INSERT INTO "uses" VALUES('2ff3fa78376c',5);
INSERT INTO "uses" VALUES('3e56f36d449e',6);
INSERT INTO "uses" VALUES('0612633835f2',7);
INSERT INTO "uses" VALUES('0612633835f2',8);
INSERT INTO "uses" VALUES('d13990b70b47',9);
INSERT INTO "uses" VALUES('d13990b70b47',10);
INSERT INTO "uses" VALUES('5da75143a730',11);
INSERT INTO "uses" VALUES('5535ca7dd410',12);
INSERT INTO "uses" VALUES('5535ca7dd410',13);
INSERT INTO "uses" VALUES('5535ca7dd410',14);
INSERT INTO "uses" VALUES('f7d7438fc8dd',15);
INSERT INTO "uses" VALUES('f7d7438fc8dd',16);
INSERT INTO "uses" VALUES('f7d7438fc8dd',17);
INSERT INTO "uses" VALUES('f7d7438fc8dd',18);
INSERT INTO "uses" VALUES('e57252e787e1',19);
INSERT INTO "uses" VALUES('e57252e787e1',20);
INSERT INTO "uses" VALUES('e57252e787e1',21);
INSERT INTO "uses" VALUES('e57252e787e1',22);
INSERT INTO "uses" VALUES('e57252e787e1',23);
INSERT INTO "uses" VALUES('23acc97c95b6',24);
INSERT INTO "uses" VALUES('23acc97c95b6',25);
INSERT INTO "uses" VALUES('7230f65025da',26);
INSERT INTO "uses" VALUES('23f38b1658ed',27);
INSERT INTO "uses" VALUES('23f38b1658ed',28);
INSERT INTO "uses" VALUES('23f38b1658ed',29);
CREATE TABLE verdicts (key BLOB NOT NULL UNIQUE, replies TEXT NOT NULL, verdict TEXT NOT NULL);
INSERT INTO "verdicts" VALUES(X'57B1547E639EFE72B50508D74C313685','[1]','{"version":1,"records":[{"data":{"item":"gomas","quantity":4,"urgent":false},"evidence":{"spans":{"item":{"start":9,"end":14,"text":"gomas","match":"exact"},"quantity":{"start":7,"end":8,"text":"4","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'E65FDCC0000396DAB90BD86310497704','[2]','{"version":1,"records":[],"rejections":[{"reason":"no_record","detail":"the model found no record in the text","field":null,"final":false,"draft":null,"objections":[{"path":"","code":"no_record","params":{"reader":"model"},"spans":[]}]}],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'32E8DD08087C071FEF646C483BEFEB36','[3]','{"version":1,"records":[],"rejections":[{"reason":"invalid","detail":"quantity: 50 is greater than the maximum of 20","field":"quantity","final":true,"draft":{"item":"folios","quantity":50,"urgent":false},"objections":[{"path":"quantity","code":"too_high","params":{"keyword":"maximum","message":"50 is greater than the maximum of 20","value":"50","limit":"20"},"spans":[[7,9]]}]}],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'EA65BF70AC304D43A21E6DD5F9A78856','[4]','{"version":1,"records":[{"data":{"item":"mapas","quantity":5,"urgent":false,"due":"2026-03-06"},"evidence":{"spans":{"item":{"start":2,"end":7,"text":"mapas","match":"exact"},"quantity":{"start":0,"end":1,"text":"5","match":"exact"},"due":{"start":16,"end":23,"text":"viernes","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'1CEF251000DE554999A3846EFCAAFF3B','[5]','{"version":1,"records":[{"data":{"item":"gomas","quantity":2,"urgent":false},"evidence":{"spans":{"item":{"start":2,"end":7,"text":"gomas","match":"exact"},"quantity":{"start":0,"end":1,"text":"2","match":"exact"}},"unchecked":["urgent"]},"confidence":null},{"data":{"item":"tizas","quantity":3,"urgent":false},"evidence":{"spans":{"item":{"start":12,"end":17,"text":"tizas","match":"exact"},"quantity":{"start":10,"end":11,"text":"3","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'F8D2B692300104CC2E4FD15FBB149306','[6]','{"version":1,"records":[{"data":{"item":"rulers","quantity":6,"urgent":false},"evidence":{"spans":{"item":{"start":4,"end":10,"text":"rulers","match":"exact"},"quantity":{"start":0,"end":3,"text":"Six","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'9CC276B48F67A41EAC9FCCEE75DC7B63','[7, 8]','{"version":1,"records":[{"data":{"item":"reglas","quantity":3,"urgent":false},"evidence":{"spans":{"item":{"start":9,"end":15,"text":"reglas","match":"exact"},"quantity":{"start":7,"end":8,"text":"3","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'32776DA34866A6FA5EDB38DF0713DD78','[9, 10]','{"version":1,"records":[{"data":{"quantity":3,"price":12.5,"amount":37.5},"evidence":{"spans":{"quantity":{"start":0,"end":1,"text":"3","match":"exact"},"price":{"start":10,"end":15,"text":"12,50","match":"exact"},"amount":{"start":26,"end":31,"text":"37,50","match":"exact"}},"unchecked":[]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'CD1ABCF3F63339626E64A46C13A25E07','[13]','{"version":1,"records":[{"data":{"item":"sobres","quantity":8,"urgent":false},"evidence":{"spans":{"item":{"start":9,"end":15,"text":"sobres","match":"exact"},"quantity":{"start":7,"end":8,"text":"8","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'1A2B469FFAF16634341F22CCF4B5C0A4','[14]','{"version":1,"records":[],"rejections":[{"reason":"no_record","detail":"the model found no record in the text","field":null,"final":false,"draft":null,"objections":[{"path":"","code":"no_record","params":{"reader":"model"},"spans":[]}]}],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'41F26F0BD7DAF4D22EFA718DDB2B9533','[26]','{"version":1,"records":[{"data":{"item":"carpetas","quantity":11,"urgent":false},"evidence":{"spans":{"item":{"start":15,"end":23,"text":"carpetas","match":"exact"},"quantity":{"start":12,"end":14,"text":"11","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'7D34E057544D5E9B91FB42E5621695E7','[27]','{"version":1,"records":[{"data":{"item":"l\u00e1pices","quantity":12,"urgent":false},"evidence":{"spans":{"item":{"start":10,"end":17,"text":"l\u00e1pices","match":"exact"},"quantity":{"start":7,"end":9,"text":"12","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'C501C3CF3E42D6DC5B3809B966845001','[28]','{"version":1,"records":[],"rejections":[{"reason":"not_in_source","detail":"item: \"l\u00e1pices\" is not in the text; quantity: 12 is not a complete number of the text","field":"item","final":false,"draft":{"item":"l\u00e1pices","quantity":12,"urgent":false},"objections":[{"path":"item","code":"text_not_found","params":{"value":"l\u00e1pices"},"spans":[]},{"path":"quantity","code":"number_not_found","params":{"value":12},"spans":[]}]}],"model":"openai:test","read_by":"model"}');
INSERT INTO "verdicts" VALUES(X'432AF8B903C1F45EEB438FCF125B9508','[29]','{"version":1,"records":[{"data":{"item":"l\u00e1pices","quantity":12,"urgent":false},"evidence":{"spans":{"item":{"start":17,"end":24,"text":"l\u00e1pices","match":"exact"},"quantity":{"start":14,"end":16,"text":"12","match":"exact"}},"unchecked":["urgent"]},"confidence":null}],"rejections":[],"model":"openai:test","read_by":"model"}');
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
CREATE INDEX labels_by_text ON labels (task, text);
CREATE INDEX label_uses_by_label ON label_uses (label);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('replies',29);
INSERT INTO "sqlite_sequence" VALUES('labels',6);
COMMIT;
