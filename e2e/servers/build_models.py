"""Writes a model folder without weights for each family: build_models.py LLAMA_CPP_MODELS OUT."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from string import Template

from gguf import GGUFReader
from gguf.vocab import bytes_to_unicode
from openai_harmony import HarmonyEncodingName, load_harmony_encoding
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

import families

# A shortened vocabulary loads several times faster, and differs only in how it cuts words.
SHORT = 8192
QWEN_SIZE = 151643
O200K_SIZE = 199998
CONTEXT = 131072
# Where text is cut before merging. It is Qwen's rule; gpt-oss's differs a little, in digits and in case.
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

type Merges = list[tuple[str, str]]


@cache
def read_gguf(path: Path) -> tuple[list[str], Merges]:
    """Return the tokens and merges of one of llama.cpp's vocabulary files."""
    fields = GGUFReader(path).fields
    merges = [merge.partition(" ")[::2] for merge in fields["tokenizer.ggml.merges"].contents()]
    return fields["tokenizer.ggml.tokens"].contents(), merges


def bpe(tokens: list[str], merges: Merges, *, byte_fallback: bool = False) -> Tokenizer:
    """Return a tokenizer of these tokens, with the merges that stay among them."""
    ids = {token: i for i, token in enumerate(tokens)}
    kept = [(a, b) for a, b in merges if a in ids and b in ids and a + b in ids]
    return Tokenizer(models.BPE(ids, kept, byte_fallback=byte_fallback))


def byte_level(tokens: list[str], merges: Merges) -> Tokenizer:
    """Return a GPT-style tokenizer. It has no normalizer, so that a script comes out byte for byte."""
    tokenizer = bpe(tokens, merges)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def qwen(sources: Path, size: int) -> Tokenizer:
    """Return the first tokens of Qwen's vocabulary."""
    tokens, merges = read_gguf(sources / "ggml-vocab-qwen2.gguf")
    return byte_level(tokens[:size], merges)


def gemma(sources: Path) -> Tokenizer:
    """Return Gemma 4's first tokens and single characters: SentencePiece's blanks, and a token for each byte."""
    tokens, merges = read_gguf(sources / "ggml-vocab-gemma-4.gguf")
    tokenizer = bpe([t for i, t in enumerate(tokens) if i < SHORT or len(t) == 1], merges, byte_fallback=True)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


def o200k(_: Path) -> Tokenizer:
    """Return gpt-oss's vocabulary with the ids of the Harmony library, which holds ranks and no merges."""
    harmony = load_harmony_encoding(HarmonyEncodingName.HARMONY_GPT_OSS)._inner
    letters = bytes_to_unicode()
    tokens = ["".join(letters[byte] for byte in harmony.decode_bytes([i])) for i in range(O200K_SIZE)]
    return byte_level(tokens, [(token[:i], token[i:]) for token in tokens for i in range(1, len(token))])


VOCABULARIES: dict[str, Callable[[Path], Tokenizer]] = {
    "qwen": lambda sources: qwen(sources, QWEN_SIZE),
    "qwen-short": lambda sources: qwen(sources, SHORT),
    "qwen-medium": lambda sources: qwen(sources, 4 * SHORT),
    "gemma-short": gemma,
    "o200k": o200k,
}


@cache
def base_tokenizer(vocabulary: str, sources: Path) -> str:
    """Return a vocabulary's tokenizer as JSON, which is read much faster than it is made."""
    text: str = VOCABULARIES[vocabulary](sources).to_str()
    return text


def template(family: families.Family, sources: Path) -> str:
    """Return the chat template that the family names, or else the general one with the family's layout."""
    origin, name = (family.template or "own/general.jinja").split("/")
    folders = {
        "trl": Path(str(distribution("trl").locate_file("trl/chat_templates"))),
        "llama.cpp": sources / "templates",
        "own": Path(__file__).with_name("templates"),
    }
    text = (folders[origin] / name).read_text(encoding="utf-8")
    if family.template:
        return text
    # As literals, since SGLang tells by a template's text how the model reasons.
    literals = {key: json.dumps(value, ensure_ascii=False) for key, value in family.layout}
    return Template(text).substitute(literals, opening=family.layout.opening)


def write_json(path: Path, members: Mapping[str, object]) -> None:
    """Write one configuration file."""
    path.write_text(json.dumps(members, ensure_ascii=False, indent=2), encoding="utf-8")


def build(family: families.Family, sources: Path, folder: Path) -> None:
    """Write the family's tokenizer, template and configuration. The architecture is a tiny Llama that never runs."""
    tokenizer = Tokenizer.from_str(base_tokenizer(family.vocabulary, sources))
    tokenizer.add_special_tokens([AddedToken(text, normalized=False, special=True) for text in family.special])
    tokenizer.add_tokens([AddedToken(text, normalized=False, special=False) for text in family.added])
    ids = tokenizer.get_vocab()
    stops = [ids[text] for text in family.stops]

    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "chat_template.jinja").write_text(template(family, sources), encoding="utf-8")
    write_json(folder / "family.json", family.model_dump())
    write_json(folder / "generation_config.json", {"eos_token_id": stops})
    write_json(
        folder / "tokenizer_config.json",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": family.bos,
            "eos_token": family.stops[0],
            "model_max_length": CONTEXT,
            "clean_up_tokenization_spaces": False,
            **family.tokenizer,
        },
    )
    write_json(
        folder / "config.json",
        {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_size": 64,
            "intermediate_size": 64,
            "num_attention_heads": 1,
            "num_hidden_layers": 1,
            "max_position_embeddings": CONTEXT,
            # Real models round their embeddings up, so the last ids have no token.
            "vocab_size": (len(ids) // 256 + 1) * 256,
            "bos_token_id": ids[family.bos] if family.bos else None,
            "eos_token_id": stops,
            "dtype": "bfloat16",
        },
    )


if __name__ == "__main__":
    for row in families.load().values():
        build(row, Path(sys.argv[1]), Path(sys.argv[2]) / row.id)
