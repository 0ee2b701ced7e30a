"""Compiles structural tags with xgrammar, and says which texts each accepts.

Each line of the input is {"format": ..., "texts": [...]}, and each of the output a list of booleans, or an error.
"""

import json
import sys

import xgrammar


def accepts(grammar: xgrammar.CompiledGrammar, text: str) -> bool:
    """Return whether the text is a whole answer under the grammar."""
    matcher = xgrammar.GrammarMatcher(grammar)
    return bool(matcher.accept_string(text) and matcher.accept_token(0))


def main() -> None:
    """Answer each line."""
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(["<stop>"], stop_token_ids=[0]), max_threads=1)
    for line in sys.stdin:
        trial = json.loads(line)
        try:
            grammar = compiler.compile_structural_tag(json.dumps({"type": "structural_tag", "format": trial["format"]}))
        except RuntimeError as error:
            print(json.dumps({"error": str(error)}))
        else:
            print(json.dumps({"accepted": [accepts(grammar, text) for text in trial["texts"]]}))


if __name__ == "__main__":
    main()
