CREATE TABLE public.adapter_conversations (
    owner text NOT NULL,
    id text NOT NULL,
    log character varying(32) NOT NULL,
    length bigint NOT NULL,
    title text,
    updated double precision NOT NULL
);
CREATE TABLE public.adapter_entries (
    log character varying(32) NOT NULL,
    "position" bigint NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.adapter_memories (
    owner text NOT NULL,
    id bigint NOT NULL,
    digest character varying(64) NOT NULL,
    saved double precision NOT NULL,
    text text NOT NULL,
    embedder text NOT NULL,
    vector bytea NOT NULL
);
CREATE TABLE public.adapter_memory_owners (
    owner text NOT NULL,
    last_id bigint NOT NULL
);
CREATE TABLE public.adapter_schema (
    version integer NOT NULL
);
INSERT INTO public.adapter_conversations VALUES ('ann', 'trip', '22867eecec8f4511a6d15d847490e3e6', 2, '"Book a train"', 1798893134.5234241);
INSERT INTO public.adapter_entries VALUES ('22867eecec8f4511a6d15d847490e3e6', 0, '{"kind": "message", "message": {"role": "user", "content": "Book a train"}}');
INSERT INTO public.adapter_entries VALUES ('22867eecec8f4511a6d15d847490e3e6', 1, '{"kind": "message", "message": {"role": "assistant", "content": "Done"}}');
INSERT INTO public.adapter_memories VALUES ('ann', 1, '50f5f279425da6b804f2885cc042bf9ee88aabfd6c1f13b27cd37e38f9084bb8', 1798893134.5471375, '"likes tea"', 'emb 2', '\xcafc7f3fba35223c');
INSERT INTO public.adapter_memories VALUES ('ann', 2, '21ec4c37690e9d0c9ab1f37579c46b39a59272a689c2cb77a26217d8abe43287', 1798893134.5471375, '"has a cat"', 'emb 2', '\xba35223ccafc7f3f');
INSERT INTO public.adapter_memory_owners VALUES ('ann', 2);
INSERT INTO public.adapter_schema VALUES (1);
ALTER TABLE ONLY public.adapter_conversations
    ADD CONSTRAINT adapter_conversations_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.adapter_entries
    ADD CONSTRAINT adapter_entries_pkey PRIMARY KEY (log, "position");
ALTER TABLE ONLY public.adapter_memories
    ADD CONSTRAINT adapter_memories_owner_digest_key UNIQUE (owner, digest);
ALTER TABLE ONLY public.adapter_memories
    ADD CONSTRAINT adapter_memories_pkey PRIMARY KEY (owner, id);
ALTER TABLE ONLY public.adapter_memory_owners
    ADD CONSTRAINT adapter_memory_owners_pkey PRIMARY KEY (owner);
