import json
import traceback
from pathlib import Path

import pytest
from click.testing import CliRunner

import adapter
from adapter import PluginImportError, import_plugins_from_config
from adapter._cli import main
from tests.core.descriptions import parameter

SECRET = "a-long-secret-value"
DESK = {
    "openapi": "3.0.3",
    "info": {"title": "Help desk"},
    "components": {
        "securitySchemes": {
            "tokenAuth": {"type": "http", "scheme": "bearer"},
            "basic": {"type": "http", "scheme": "basic"},
        }
    },
    "security": [{"tokenAuth": []}, {"basic": []}],
    "paths": {
        "/tickets": {"get": {"operationId": "tickets/list", "parameters": [parameter("tenant")]}},
        "/search": {"post": {"operationId": "search_tickets"}},
        "/admin/purge": {"post": {"operationId": "purge"}},
    },
}
WHOLE = """
credentials = { tokenAuth = { env = "DESK_TOKEN" } }
headers = { X-Team = "support" }
overlays = ["desk.overlay.json"]
exclude = ["/admin/*"]
consequential = { "search*" = false }
bind = { tenant = "acme" }
limits = { max_result_chars = 8000, timeout = 5 }

[plugins.desk.tools.tickets_list]
name = "list_tickets"
description = "List tickets, newest first."
fields = ["id", "reporter.name"]

[mcp]
issuer = "https://login.example.test"
audience = "https://tools.example.test/mcp"
"""


@pytest.fixture
def desk(serve, monkeypatch):
    monkeypatch.setenv("DESK_TOKEN", SECRET)
    return serve({"/schema": DESK, "/tickets": [{"id": 1, "body": "long", "reporter": {"name": "Ann", "age": 3}}]})


@pytest.fixture
def config(desk, tmp_path):
    mends = {"overlay": "1.0.0", "actions": [{"target": "$.paths['/search'].post", "update": {"summary": "Find."}}]}
    (tmp_path / "desk.overlay.json").write_text(json.dumps(mends))
    (tmp_path / "desk.json").write_text(json.dumps(DESK))

    def write(text, **saving):
        (tmp_path / "team.toml").write_text(f'[plugins.desk]\nsource = "{desk.url}/schema"\n{text}', **saving)
        return str(tmp_path / "team.toml")

    return write


@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_every_option_takes_effect(config, desk, run, saving):
    [plugin] = run(adapter, "import_plugins_from_config", config(WHOLE, **saving))
    tools = plugin.tools
    assert (plugin.name, tools.names) == ("desk", ["list_tickets", "search_tickets"])
    assert [(tool.description, tool.consequential) for tool in tools] == [
        ("List tickets, newest first.", False),
        ("Find.", False),
    ]
    assert (tools["list_tickets"].limits.max_result_chars, tools["list_tickets"].parameters) == (8000, ())
    shown = tools.dispatch("list_tickets")
    assert "Ann" in shown and "long" not in shown
    seen = desk.seen[-1]
    assert (seen.target, seen.headers["X-Team"]) == ("/tickets?tenant=acme", "support")
    assert seen.headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("name", ["tickets_list", "tickets/list", "list_*"])
def test_a_tool_goes_by_its_old_name_and_its_new_one(config, name):
    renames = '[plugins.desk.tools."tickets/list"]\nname = "list_tickets"'
    [plugin] = import_plugins_from_config(config(f'include = "{name}"\nconsequential = ["{name}"]\n{renames}'))
    assert [(tool.name, tool.consequential) for tool in plugin.tools] == [("list_tickets", True)]


@pytest.mark.parametrize(
    ("rules", "expected"), [('purge = false, "pur*" = true', True), ('"pur*" = true, purge = false', False)]
)
def test_the_last_rule_on_consent_counts_whether_it_is_a_name_or_a_glob(config, rules, expected):
    [plugin] = import_plugins_from_config(config(f"consequential = {{ {rules} }}"))
    assert plugin.tools["purge"].consequential is expected


@pytest.mark.parametrize("given", [str, Path, lambda path: json.loads(path.read_text()), lambda path: [path]])
def test_one_overlay_needs_no_list(config, tmp_path, given):
    [plugin] = import_plugins_from_config(config(""), overlays=given(tmp_path / "desk.overlay.json"))
    assert plugin.tools["search_tickets"].description == "Find."


def test_a_login_and_a_file_beside_the_config(config, desk):
    second = f"""[plugins.second]\nsource = "desk.json"\nbase_url = "{desk.url}"
    credentials.basic = {{ username = "ann", password = {{ env = "DESK_TOKEN" }} }}"""
    first, second = import_plugins_from_config(config(f"anonymous = true\n{second}"))
    first.functions.tickets_list()
    second.functions.tickets_list()
    assert [(seen.headers["Authorization"] or "")[:10] for seen in desk.seen[-2:]] == ["", "Basic YW5u"]


def test_an_oauth_client_gets_its_token(config, desk):
    desk.routes["/token"] = {"access_token": "a-fresh-token", "token_type": "bearer"}
    client = f'client_id = "us", client_secret = {{ env = "DESK_TOKEN" }}, token_url = "{desk.url}/token"'
    [plugin] = import_plugins_from_config(config(f"credentials.tokenAuth = {{ {client} }}"))
    plugin.functions.tickets_list()
    assert desk.seen[-1].headers["Authorization"] == "Bearer a-fresh-token"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('exlude = ["a"]', "plugins.desk: there is no key 'exlude' (did you mean 'exclude'?)"),
        ("[plugin.other]", "there is no key 'plugin' (did you mean 'plugins'?)"),
        ("[plugins.other]", "plugins.other.source: it is missing"),
        ("limits = { timout = 3 }", "plugins.desk.limits: there is no key 'timout' (did you mean 'timeout'?)"),
        ('limits = { timeout = "3" }', "plugins.desk.limits: timeout must be a number"),
        ("limits = { max_pages = 0 }", "plugins.desk.limits: Limits.max_pages must be above 0"),
        ("include = 3", "plugins.desk.include: it should be a valid list"),
        ('exclude = ["purje"]', "plugins.desk.exclude: there is no tool 'purje' (did you mean 'purge'?)"),
        ("consequential = { purje = true }", "plugins.desk.consequential: there is no tool 'purje' (did you mean"),
        ('consequential = { purge = "no" }', "plugins.desk.consequential: it must be true, false"),
        ('bind = { tennant = "a" }', "plugins.desk.bind: no tool has the argument 'tennant' (did you mean 'tenant'?)"),
        ("[plugins.desk.tools.ticket_list]", "tools.ticket_list: there is no such tool (did you mean 'tickets_list'?)"),
        ("[plugins.desk.tools.purge]\nfeilds = []", "tools.purge: there is no key 'feilds' (did you mean 'fields'?)"),
        ('[plugins.desk.tools.purge]\nname = "tickets_list"', "plugins.desk.tools: two tools would be called"),
        ("[plugins.desk.tools.purge]\npaging = { stile = 1 }", "plugins.desk.tools.purge: "),
        ('credentials.tokenauth = { env = "DESK_TOKEN" }', "credentials: There is no security scheme called"),
        ('credentials.basic = { env = "NOT_SET" }', "credentials.basic: the environment variable NOT_SET is not set"),
        ('[mcp]\nissuer = "https://a.test"', "mcp: give both `issuer` and `audience`"),
        ("\nbind = {", "it is not valid TOML"),
        ('name =\xa0"a"', "line 3: it has a no-break space"),
        ('\n\xa0\xa0name = "a"', "line 4: it has a no-break space"),
        ('name\u200b = "a"', "line 3: it has a zero width space"),
        ("name = “a”", "line 3: it has a left double quotation mark"),
        ("```", "line 3: it has a Markdown fence"),
        ('name = "a\xa0b" c', "it is not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_place(config, text, cause):
    with pytest.raises(PluginImportError) as raised:
        import_plugins_from_config(config(text, encoding="utf-8"))
    assert cause in str(raised.value) and "team.toml" in str(raised.value)
    assert raised.value.code == "invalid_config"


@pytest.mark.parametrize(
    "text",
    [
        'credentials = "{}"',
        'credentials.tokenAuth = "{}"',
        'credentials.tokenAuth.env = "{}"',
        'credentials.basic = {{ username = "ann", password = "{}" }}',
        'credentials = {{ client_id = "us", client_secret = "{}" }}',
        'headers.X-Api-Key = "{}"',
        'base_url = "http://ann:{}@localhost"',
        '[mcp]\ndatabase = "postgresql://ann:{}@localhost/db"',
    ],
)
def test_a_secret_in_the_file_is_refused_and_not_repeated(config, text):
    with pytest.raises(PluginImportError, match="variable") as raised:
        import_plugins_from_config(config(text.format(SECRET)))
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_one_secret_is_never_given_to_several_plugins(config):
    with pytest.raises(adapter.CredentialError, match="several plugins"):
        import_plugins_from_config(config('[plugins.other]\nsource = "desk.json"'), credentials=SECRET)


def command(*words):
    return CliRunner().invoke(main, words)


def test_commands_take_the_file_as_a_source(config, desk):
    file = config(WHOLE + '[plugins.other]\nsource = "desk.json"\ninclude = "purge"')
    assert json.loads(command("call", file, "list_tickets").stdout)[0]["id"] == 1
    assert all(name in command("tools", file).stdout for name in ("list_tickets", "purge"))
    desk.seen.clear()
    assert "list_tickets" not in command("tools", file, "--plugin", "other").stdout
    assert desk.seen == []
    assert "did you mean 'other'" in command("tools", file, "--plugin", "othre").stderr
    assert "Say which of the 2" in command("tools", file, "--credential", "DESK_TOKEN").stderr


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["search*=false"], [False, False, True]),
        (["*=false", "/admin/*"], [False, False, True]),
        (["tickets_list=true"], [True, True, True]),
    ],
)
def test_a_command_is_told_which_tools_need_consent(desk, rules, expected):
    options = [word for rule in rules for word in ("--consequential", rule)]
    listed = json.loads(command("tools", f"{desk.url}/schema", "--json", *options).stdout)
    assert [tool["consequential"] for tool in listed] == expected


@pytest.mark.parametrize(("rule", "cause"), [("purje=true", "did you mean 'purge'"), ("purge=maybe", "GLOB=false")])
def test_a_mistaken_rule_is_wrong_usage(desk, rule, cause):
    result = command("tools", f"{desk.url}/schema", "--consequential", rule)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_python_takes_the_file_s_options_by_the_same_names():
    plugin = adapter.import_plugin_from_spec(DESK, base_url="http://localhost", bind={"tenant": "acme"})
    assert "/tickets?tenant=acme" in plugin.tools["tickets_list"].preview()
    with pytest.raises(TypeError, match=r"as in Limits\("):
        adapter.import_plugin_from_spec(DESK, limits={"timeout": 3})
