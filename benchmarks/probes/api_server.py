"""The APIs of `api.json` and `orders.json`, and a chat model. It does next to nothing, so that clients are measured."""

import asyncio
import json
import re
from functools import cache
from urllib.parse import parse_qsl

PIECE = 2**20
ITEM = {"name": "A kettle, with a whistle and a lid", "price": 24.5, "tags": ["kitchen", "steel", "on sale"]}
ANSWER = {"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Done."}}]}


@cache
def reply(is_chat, count):
    items = [ITEM | {"name": f"{ITEM['name']} {number:06}"} for number in range(count)]
    return with_json(ANSWER if is_chat else items or ITEM)


@cache
def page_of_orders(query):
    asked = {name: int(value) for name, value in parse_qsl(query)}
    size, total = asked["per_page"], asked["among"]
    start = (asked.get("page", 1) - 1) * size
    orders = [
        {"id": number, "buyer": {"name": f"Buyer {number}", "city": "Oslo"}, "item": ITEM, "remark": "Ring twice. " * 4}
        for number in range(start, min(start + size, total))
    ]
    return with_json({"orders": orders, "total_count": total})


def with_json(value):
    content = json.dumps(value, separators=(",", ":"))
    return (
        f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()
    )


async def discard(reader, length):
    while length:
        length -= len(await reader.readexactly(min(length, PIECE)))


async def send_bytes(writer, length):
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\nContent-Length: %d\r\n\r\n" % length)
    for start in range(0, length, PIECE):
        writer.write(bytes(min(PIECE, length - start)))
        await writer.drain()


async def converse(reader, writer):
    try:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if length := re.search(rb"(?i)content-length: (\d+)", head):
                await discard(reader, int(length[1]))
            if size := re.match(rb"GET /bytes/(\d+)", head):
                await send_bytes(writer, int(size[1]))
                continue
            if query := re.match(rb"GET /orders\?(\S+)", head):
                writer.write(page_of_orders(query[1].decode()))
                continue
            count = re.search(rb"/items\?count=(\d+)", head)
            writer.write(reply(b"/chat/completions" in head, int(count[1]) if count else 0))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
