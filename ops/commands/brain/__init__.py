"""`brain`: index, search, serve and add to the operator's notes."""

import argparse
import importlib

from ....execution.storage.home import data_folder, hermes_home
from ...terminal.output import add_command

PORTS = {"read": 8771, "ingest": 8772}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", dest="action", required=True)
    index = add_command(actions, "index", "bring the index up to date")
    index.add_argument(
        "--semantic",
        action=argparse.BooleanOptionalAction,
        help="from now on find notes by meaning too, which downloads a model once; or stop, and delete it",
    )
    index.add_argument("--model", metavar="NAME", help="with --semantic: a folder, or a name on the Hugging Face hub")
    search = add_command(actions, "search", "show the best passages for a query")
    search.add_argument("query", nargs="+", metavar="QUERY", help="words, #tags, and [[links]] to find who links there")
    search.add_argument("--limit", type=int, default=10, metavar="N", help="how many notes to show (default: 10)")
    serve = add_command(actions, "serve", "run the read API, or the ingestion API")
    serve.add_argument("--ingest", action="store_true", help="run the API that adds notes")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, help="default: {read}, or {ingest} with --ingest".format(**PORTS))
    ingest = add_command(actions, "ingest", "add Markdown or text files to the vault's inbox")
    ingest.add_argument("files", nargs="+", metavar="FILE")


def run(options: argparse.Namespace) -> int:
    from ....execution.storage.toml_files import load_settings

    module = importlib.import_module(".index" if options.action in ("index", "search") else ".serve", __package__)
    home = hermes_home()
    return int(getattr(module, options.action)(options, home, load_settings(data_folder(home))))
