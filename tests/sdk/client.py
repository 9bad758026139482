"""Usage: client.py RELAY ERA

Uses every method through the official Python SDK, and prints what it got as JSON.
"""

import json
import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp_types import ResourceTemplateReference, ResourceUpdatedNotification

URI = "neomacs://buffer/notes.txt"


async def main(relay: str, era: str) -> None:
    updated = anyio.Event()

    async def notice(message: object) -> None:
        if isinstance(message, ResourceUpdatedNotification):
            updated.set()

    server = StdioServerParameters(command=relay)
    mode = "legacy" if era == "legacy" else "auto"
    async with Client(server, mode=mode, message_handler=notice) as client:

        async def call(tool: str, **arguments: object) -> str:
            return (await client.call_tool(f"neomacs_{tool}", arguments)).content[0].text

        instance = json.loads(await call("identity"))["instance"]
        templates = (await client.list_resource_templates()).resource_templates
        completed = await client.complete(
            ResourceTemplateReference(uri="neomacs://buffer/{name}"),
            {"name": "name", "value": "not"},
        )
        got = {
            "version": client.protocol_version,
            "sum": await call("eval", instance=instance, code="(+ 1 2)"),
            "read": await call("buffer_read", buffer="notes.txt"),
            "tools": [tool.name for tool in (await client.list_tools()).tools],
            "resources": [item.uri for item in (await client.list_resources()).resources],
            "templates": [template.uri_template for template in templates],
            "resource": (await client.read_resource(URI)).contents[0].text,
            "prompts": [prompt.name for prompt in (await client.list_prompts()).prompts],
            "prompt": (await client.get_prompt("workflow")).messages[0].content.text,
            "completions": completed.completion.values,
        }
        change = {"instance": instance, "buffer": "notes.txt", "code": '(insert "!")'}
        if era == "legacy":
            await client.subscribe_resource(URI)
            await call("eval", **change)
            await updated.wait()
            await client.unsubscribe_resource(URI)
            await client.send_ping()
        else:
            async with client.listen(resource_subscriptions=[URI]) as events:
                await call("eval", **change)
                await anext(events)
    print(json.dumps(got))


anyio.run(main, *sys.argv[1:])
