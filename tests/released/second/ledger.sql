PRAGMA application_id = 1129272394;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE audits (
            job TEXT NOT NULL, position INTEGER NOT NULL, record INTEGER NOT NULL, is_right INTEGER,
            UNIQUE (job, position, record));
CREATE TABLE batched (
            key TEXT PRIMARY KEY, batch TEXT NOT NULL, step TEXT NOT NULL, outline TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE batches (
            id TEXT PRIMARY KEY, run TEXT NOT NULL, model TEXT NOT NULL, endpoint TEXT NOT NULL,
            created REAL NOT NULL, owner TEXT, provider_id TEXT);
CREATE TABLE corrections (
            schema TEXT NOT NULL, key BLOB NOT NULL, run TEXT NOT NULL, text TEXT NOT NULL, records TEXT NOT NULL,
            UNIQUE (schema, key));
CREATE TABLE files (reply INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL);
CREATE TABLE job_counts (
            job TEXT NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL, texts INTEGER NOT NULL,
            records INTEGER NOT NULL, PRIMARY KEY (job, status, reason)) WITHOUT ROWID;
CREATE TABLE job_files (job TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, UNIQUE (job, name));
CREATE TABLE job_rows (
            job TEXT NOT NULL, position INTEGER NOT NULL, status TEXT NOT NULL, reason TEXT NOT NULL,
            records INTEGER NOT NULL, key BLOB NOT NULL, text TEXT NOT NULL, outcome TEXT, correction TEXT,
            UNIQUE (job, position));
CREATE TABLE jobs (
            id TEXT PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, created REAL NOT NULL, status TEXT NOT NULL,
            owner TEXT, error TEXT, warnings TEXT NOT NULL DEFAULT '[]', paid_before TEXT,
            request TEXT NOT NULL, result TEXT);
CREATE TABLE outcomes (run TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL, reason TEXT);
INSERT INTO "outcomes" VALUES('5c7e831465a8','1','saved',NULL);
INSERT INTO "outcomes" VALUES('5c7e831465a8','2','saved',NULL);
INSERT INTO "outcomes" VALUES('5c7e831465a8','3','rejected','no_record');
INSERT INTO "outcomes" VALUES('5c7e831465a8','4','rejected','invalid');
INSERT INTO "outcomes" VALUES('5c7e831465a8','5','saved',NULL);
INSERT INTO "outcomes" VALUES('99573ba23bc3','1','saved',NULL);
INSERT INTO "outcomes" VALUES('99573ba23bc3','2','saved',NULL);
INSERT INTO "outcomes" VALUES('99573ba23bc3','3','rejected','no_record');
INSERT INTO "outcomes" VALUES('99573ba23bc3','4','rejected','invalid');
INSERT INTO "outcomes" VALUES('99573ba23bc3','5','saved',NULL);
INSERT INTO "outcomes" VALUES('461091804153','1','saved',NULL);
INSERT INTO "outcomes" VALUES('461091804153','2','saved',NULL);
INSERT INTO "outcomes" VALUES('461091804153','3','rejected','no_record');
INSERT INTO "outcomes" VALUES('461091804153','4','rejected','invalid');
INSERT INTO "outcomes" VALUES('461091804153','5','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','1','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','2','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','3','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','4','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','5','saved',NULL);
INSERT INTO "outcomes" VALUES('c44e2813f109','6','saved',NULL);
INSERT INTO "outcomes" VALUES('17010fcc0267','1','saved',NULL);
INSERT INTO "outcomes" VALUES('17010fcc0267','2','saved',NULL);
INSERT INTO "outcomes" VALUES('17010fcc0267','3','rejected','no_record');
INSERT INTO "outcomes" VALUES('17010fcc0267','4','rejected','invalid');
INSERT INTO "outcomes" VALUES('17010fcc0267','5','saved',NULL);
INSERT INTO "outcomes" VALUES('8450c32f8f6a','1','saved',NULL);
INSERT INTO "outcomes" VALUES('8450c32f8f6a','2','saved',NULL);
CREATE TABLE replies (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, model TEXT NOT NULL,
            step TEXT NOT NULL, text TEXT NOT NULL, stop TEXT NOT NULL, logprobs TEXT NOT NULL,
            calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL);
INSERT INTO "replies" VALUES(1,'5450cff4d9d93ce76010c811b5d90c75c370c5d130fc231503e588af7c201260','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,198,17,NULL);
INSERT INTO "replies" VALUES(2,'76ba6bc3bbeebfa0c6ea4736c83fb4d90952f25b73b8b705140e6174a0b24f7c','openai:test','extract','{"records": [{"item": "tizas", "quantity": 12, "urgent": false}]}','end','[]',1,208,17,NULL);
INSERT INTO "replies" VALUES(3,'7195f2118d1f94311b1ac031e09aae725f238220a071529c1e83faa2ed60b44f','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,198,17,NULL);
INSERT INTO "replies" VALUES(4,'8e5f1e961935a603b9a2e3ec36c0b973bd9c79bca9ab561907fbd595f59d277d','openai:test','extract','{"records": []}','end','[]',1,199,4,NULL);
INSERT INTO "replies" VALUES(5,'d78c1033f16fc342bbbb2eeece13d24c32dbad3b6f6e90ed5428cd3845431a09','openai:test','extract','{"item": "reglas", "quantity": "3", "urgent": false}','end','[]',1,200,14,NULL);
INSERT INTO "replies" VALUES(6,'fd4509c49dd48bbb904d7dc493f5bcf123b70ddb840953101e14c516d7ebfa63','openai:test','extract','{"item": "reglas", "quantity": 3, "urgent": false}','end','[]',1,257,13,NULL);
INSERT INTO "replies" VALUES(7,'109c82f4fdae1039e48a9522ac124a44edc75455b90e144def9eee177b874e74','openai:test','extract','{"records": [{"item": "tizas", "quantity": 12, "urgent": false}]}','end','[]',1,282,17,NULL);
INSERT INTO "replies" VALUES(8,'acd76a768b0502da9cd7b6b4e7f122706a7023fb733da8347f269b0a7b131469','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,271,17,NULL);
INSERT INTO "replies" VALUES(9,'61d50252b75ebab62e827f8ce8cf654d5fb85df1df332a9560bfb57e0729979f','openai:test','extract','{"records": []}','end','[]',1,272,4,NULL);
INSERT INTO "replies" VALUES(10,'96a7474d651c5fa34416d7693c1d2bafb54dd8f36767f498482888e6d1585827','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,271,17,NULL);
INSERT INTO "replies" VALUES(11,'f1cbe06faa94bd5af96081aefdbe9443f806596048dc277517878d89547bdac3','openai:test','extract','{"item": "reglas", "quantity": "3", "urgent": false}','end','[]',1,273,14,NULL);
INSERT INTO "replies" VALUES(12,'47841dfb12951cd43f8fa631e70220cded1447ded950c48ac50f670a157afd3d','openai:test','extract','{"item": "reglas", "quantity": 3, "urgent": false}','end','[]',1,330,13,NULL);
INSERT INTO "replies" VALUES(13,'76ab091888225051605ae8c61f9315fdca6dbc170926c6e9cf445bfe25643697','openai:test','extract','{"records": [{"item": "tizas", "quantity": 12, "urgent": false}]}','end','[]',1,1139,17,NULL);
INSERT INTO "replies" VALUES(14,'33ece949aad85c4dd244014b2bc6fb2c3450e83e79ffbb1a665bc891deff41ea','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,1129,17,NULL);
INSERT INTO "replies" VALUES(15,'7e1d131bab1d260b81f81d7d5ee30148d3359d45aa7cd2a32e4def8cb3003a2f','openai:test','extract','{"records": []}','end','[]',1,1130,4,NULL);
INSERT INTO "replies" VALUES(16,'b718a0e32f0b5633ab4e93154b65b3787927ab18ccecd4250c085d43dfe0bde4','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,1129,17,NULL);
INSERT INTO "replies" VALUES(17,'8646904d16793782d5ddf8fdf66a3960a194fbf8893303f94798b7fe30076c97','openai:test','extract','{"item": "reglas", "quantity": "3", "urgent": false}','end','[]',1,1131,14,NULL);
INSERT INTO "replies" VALUES(18,'b8bc61375bd002595f92785fa2bbee9ae8092e5db1151c6a6b2108a41ded2d35','openai:test','extract','{"item": "reglas", "quantity": 3, "urgent": false}','end','[]',1,1188,13,NULL);
INSERT INTO "replies" VALUES(19,'af10aea2f2bdebabede8327904c7d3238848df9de8e145047d2febe5de4be610','openai:test','pack','{"messages": [{"message": 1, "records": [{"item": "gomas", "quantity": 1, "urgent": false}]}, {"message": 2, "records": [{"item": "gomas", "quantity": 2, "urgent": false}]}, {"message": 3, "records": [{"item": "gomas", "quantity": 3, "urgent": false}]}]}','end','[]',1,260,64,NULL);
INSERT INTO "replies" VALUES(20,'4aa04529905b85acf1efa772d5b550df3d8c598f293a7e6029c3a590e7095458','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 1, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(21,'b188c189f4d31215132238f6f43ebaba544ee200e9f83ef280c8c8e59126e045','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 2, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(22,'9482263a1f32e1410750f748c2e3960ef0d178e689cee46962bfd582ba16d911','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 3, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(23,'95d08754b862c69af00cbe95c829eeb73d67ee9f1da14b81df355e8185adca4b','openai:test','pack','{"messages": [{"message": 1, "records": [{"item": "gomas", "quantity": 4, "urgent": false}]}, {"message": 2, "records": [{"item": "gomas", "quantity": 5, "urgent": false}]}, {"message": 3, "records": [{"item": "gomas", "quantity": 6, "urgent": false}]}]}','end','[]',1,260,64,NULL);
INSERT INTO "replies" VALUES(24,'130b8a9383591d5c41b72f6fae09429641c0ec3422d950179ea7da6939537ba5','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(25,'b599dbee18768397f5389febde51b742b5556bed89a49b30f612af5ac189c3f5','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 5, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(26,'e035dbb3a4e995f264759bc8331fa2bbc8128b005bb6d270f1ba240516526bc7','openai:test','extract','[{"records": [{"item": "gomas", "quantity": 6, "urgent": false}]}]','end','[]',0,0,0,0.0);
INSERT INTO "replies" VALUES(27,'6f45f3dbaa07bb61b4285b6504b93ae93b7e99cf221dd836e2fb595f6edacc40','openai:test','extract','{"records": [{"item": "gomas", "quantity": 4, "urgent": false}]}','end','[]',1,244,17,NULL);
INSERT INTO "replies" VALUES(28,'350d085d4ac59df8b4ef0a2025dbb3f5864d8aff7684134c35a82dd3644f85c1','openai:test','extract','{"records": []}','end','[]',1,244,4,NULL);
INSERT INTO "replies" VALUES(29,'081ee5f1ff30574bbbbc49844377b72ca71a1da6dc218aba47e6bb89fbb7e725','openai:test','extract','{"records": [{"item": "tizas", "quantity": 12, "urgent": false}]}','end','[]',1,253,17,NULL);
INSERT INTO "replies" VALUES(30,'fb4a58fa74f43628ccd4d0509ee5ab701ed208aa66668086c365d40fbffc3c76','openai:test','extract','{"records": [{"item": "folios", "quantity": 50, "urgent": false}]}','end','[]',1,244,17,NULL);
INSERT INTO "replies" VALUES(31,'7ed0d20ca0ffb0420d4863aad8ab346221b40a9d55dc0795240e86095d54c202','openai:test','extract','{"item": "reglas", "quantity": "3", "urgent": false}','end','[]',1,245,14,NULL);
INSERT INTO "replies" VALUES(32,'917a5a7b4d0b7227a0e258a3c50f18ced6d2f1156b04bbae76b650da6d88c256','openai:test','extract','{"item": "reglas", "quantity": 3, "urgent": false}','end','[]',1,302,13,NULL);
INSERT INTO "replies" VALUES(33,'c7e6d3caa1fa7f35afac3467384e634517d773b9f435f58cbaa875c091455e9b','openai:test','extract','{"records": [{"item": "gomas", "quantity": 2, "urgent": false}, {"item": "tizas", "quantity": 3, "urgent": false}]}','end','[]',1,192,29,NULL);
INSERT INTO "replies" VALUES(34,'3f29eb62ea6dd98f4eaa8f3e075c6cd12ef9631f91e891b098de37ebfe49011d','openai:test','extract','{"records": [{"item": "lápices", "quantity": 1, "urgent": false}, {"item": "lápices", "quantity": 2, "urgent": false}, {"item": "lápices", "quantity": 3, "urgent": false}, {"item": "lápices", "quantity": 4, "urgent": false}]}','end','[]',1,2817,57,NULL);
INSERT INTO "replies" VALUES(35,'136c6007d556d9dbd8e75618efa1a1f41cdf0137ae41f3f80160b1c3f2de6f01','openai:test','extract','{"records": [{"item": "lápices", "quantity": 4, "urgent": false}, {"item": "lápices", "quantity": 5, "urgent": false}, {"item": "lápices", "quantity": 6, "urgent": false}, {"item": "lápices", "quantity": 7, "urgent": false}]}','end','[]',1,2816,57,NULL);
CREATE TABLE reports (run TEXT PRIMARY KEY, report TEXT NOT NULL);
CREATE TABLE runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, model TEXT NOT NULL, started REAL NOT NULL,
            status TEXT NOT NULL DEFAULT 'unfinished', seconds REAL NOT NULL DEFAULT 0,
            calls INTEGER NOT NULL DEFAULT 0, input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cost REAL DEFAULT 0);
INSERT INTO "runs" VALUES('5c7e831465a8','extract','openai:test',1.79837328579963111872e+09,'done',7.52383605999966675881e-01,6,1260,82,NULL);
INSERT INTO "runs" VALUES('99573ba23bc3','extract','openai:test',1.79837328657862210272e+09,'done',4.62034610000046086497e-02,6,1699,82,NULL);
INSERT INTO "runs" VALUES('461091804153','extract','openai:test',1.79837328665124201771e+09,'done',0.0494483779998518,6,6846,82,NULL);
INSERT INTO "runs" VALUES('c44e2813f109','extract','openai:test',1.79837328672737622268e+09,'done',4.33012170001347840297e-02,2,520,128,NULL);
INSERT INTO "runs" VALUES('17010fcc0267','extract','openai:test',1.79837328679425883289e+09,'done',5.56992329998138302471e-02,6,1532,82,NULL);
INSERT INTO "runs" VALUES('8450c32f8f6a','extract','openai:test',1.79837328687562465669e+09,'done',1.74020659000234445556e-01,3,5825,143,NULL);
CREATE TABLE uses (run TEXT NOT NULL, reply INTEGER NOT NULL, PRIMARY KEY (run, reply)) WITHOUT ROWID;
INSERT INTO "uses" VALUES('5c7e831465a8',1);
INSERT INTO "uses" VALUES('5c7e831465a8',2);
INSERT INTO "uses" VALUES('5c7e831465a8',3);
INSERT INTO "uses" VALUES('5c7e831465a8',4);
INSERT INTO "uses" VALUES('5c7e831465a8',5);
INSERT INTO "uses" VALUES('5c7e831465a8',6);
INSERT INTO "uses" VALUES('99573ba23bc3',7);
INSERT INTO "uses" VALUES('99573ba23bc3',8);
INSERT INTO "uses" VALUES('99573ba23bc3',9);
INSERT INTO "uses" VALUES('99573ba23bc3',10);
INSERT INTO "uses" VALUES('99573ba23bc3',11);
INSERT INTO "uses" VALUES('99573ba23bc3',12);
INSERT INTO "uses" VALUES('461091804153',13);
INSERT INTO "uses" VALUES('461091804153',14);
INSERT INTO "uses" VALUES('461091804153',15);
INSERT INTO "uses" VALUES('461091804153',16);
INSERT INTO "uses" VALUES('461091804153',17);
INSERT INTO "uses" VALUES('461091804153',18);
INSERT INTO "uses" VALUES('c44e2813f109',19);
INSERT INTO "uses" VALUES('c44e2813f109',20);
INSERT INTO "uses" VALUES('c44e2813f109',21);
INSERT INTO "uses" VALUES('c44e2813f109',22);
INSERT INTO "uses" VALUES('c44e2813f109',23);
INSERT INTO "uses" VALUES('c44e2813f109',24);
INSERT INTO "uses" VALUES('c44e2813f109',25);
INSERT INTO "uses" VALUES('c44e2813f109',26);
INSERT INTO "uses" VALUES('17010fcc0267',27);
INSERT INTO "uses" VALUES('17010fcc0267',28);
INSERT INTO "uses" VALUES('17010fcc0267',29);
INSERT INTO "uses" VALUES('17010fcc0267',30);
INSERT INTO "uses" VALUES('17010fcc0267',31);
INSERT INTO "uses" VALUES('17010fcc0267',32);
INSERT INTO "uses" VALUES('8450c32f8f6a',33);
INSERT INTO "uses" VALUES('8450c32f8f6a',34);
INSERT INTO "uses" VALUES('8450c32f8f6a',35);
CREATE TABLE verdicts (key BLOB NOT NULL UNIQUE, replies TEXT NOT NULL, verdict TEXT NOT NULL);
INSERT INTO "verdicts" VALUES(X'148F9DCC3249A47807F71BCA5CFF5E04','[1]','[[[{"item":"gomas","quantity":4,"urgent":false},{"spans":{"item":{"start":9,"end":14,"text":"gomas","match":"exact"},"quantity":{"start":7,"end":8,"text":"4","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'0F048ECE7584DA95021B8768A6992354','[3]','[[],[["invalid","quantity: 50 is greater than the maximum of 20","quantity",true]],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'42040E696CEFEB04AC9BECD26A510719','[4]','[[],[["no_record","the model found no record in the text",null,false]],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'FBF868263FDF003A447F4489C230028A','[5, 6]','[[[{"item":"reglas","quantity":3,"urgent":false},{"spans":{"item":{"start":2,"end":8,"text":"reglas","match":"exact"},"quantity":{"start":0,"end":1,"text":"3","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]');
INSERT INTO "verdicts" VALUES(X'2AE6852B15F014AF651EDD2193E14907','[7]','[[[{"item":"tizas","quantity":12,"urgent":false},{"spans":{"item":{"start":43,"end":48,"text":"tizas","match":"exact"},"quantity":{"start":40,"end":42,"text":"12","match":"exact"}},"unchecked":["urgent"]},null]],[],null,"openai:test",false,false,false,false]');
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
INSERT INTO "sqlite_sequence" VALUES('replies',35);
COMMIT;
