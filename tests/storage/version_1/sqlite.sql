BEGIN TRANSACTION;
CREATE TABLE adapter_conversations (
	owner TEXT NOT NULL, 
	id TEXT NOT NULL, 
	log VARCHAR(32) NOT NULL, 
	length BIGINT NOT NULL, 
	title TEXT, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (owner, id)
);
INSERT INTO "adapter_conversations" VALUES('ann','trip','84ca97749b8b424b9d20ae2399eee220',2,'"Book a train"',1.79889313262072539321e+09);
CREATE TABLE adapter_entries (
	log VARCHAR(32) NOT NULL, 
	position BIGINT NOT NULL, 
	body TEXT NOT NULL, 
	PRIMARY KEY (log, position)
);
INSERT INTO "adapter_entries" VALUES('84ca97749b8b424b9d20ae2399eee220',0,'{"kind": "message", "message": {"role": "user", "content": "Book a train"}}');
INSERT INTO "adapter_entries" VALUES('84ca97749b8b424b9d20ae2399eee220',1,'{"kind": "message", "message": {"role": "assistant", "content": "Done"}}');
CREATE TABLE adapter_memories (
	owner TEXT NOT NULL, 
	id BIGINT NOT NULL, 
	digest VARCHAR(64) NOT NULL, 
	saved DOUBLE NOT NULL, 
	text TEXT NOT NULL, 
	embedder TEXT NOT NULL, 
	vector BLOB NOT NULL, 
	PRIMARY KEY (owner, id), 
	UNIQUE (owner, digest)
);
INSERT INTO "adapter_memories" VALUES('ann',1,'50f5f279425da6b804f2885cc042bf9ee88aabfd6c1f13b27cd37e38f9084bb8',1.79889313267823243141e+09,'"likes tea"','emb 2',X'CAFC7F3FBA35223C');
INSERT INTO "adapter_memories" VALUES('ann',2,'21ec4c37690e9d0c9ab1f37579c46b39a59272a689c2cb77a26217d8abe43287',1.79889313267823243141e+09,'"has a cat"','emb 2',X'BA35223CCAFC7F3F');
CREATE TABLE adapter_memory_owners (
	owner TEXT NOT NULL, 
	last_id BIGINT NOT NULL, 
	PRIMARY KEY (owner)
);
INSERT INTO "adapter_memory_owners" VALUES('ann',2);
CREATE TABLE adapter_schema (
	version INTEGER NOT NULL
);
INSERT INTO "adapter_schema" VALUES(1);
COMMIT;
