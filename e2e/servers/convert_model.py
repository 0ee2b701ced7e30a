"""Downloads a Llama-style model with a SmolLM tokenizer and writes OUT/model.gguf: convert_model.py MODEL OUT.

conda-forge's llama.cpp has no converter, so this one uses that project's gguf library.
"""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    """Write the tokens, their merges and the special ones' ids."""
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    ids, special = range(tokenizer.get_vocab_size()), tokenizer.get_added_tokens_decoder()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([tokenizer.id_to_token(i) for i in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in ids])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def convert(source: Path, target: Path) -> None:
    """Write the model with 8-bit matrices."""
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(writer, source)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        data = tensor.float().numpy()
        if count := heads.get(name.split(".")[-2]):
            # transformers rotates the two halves of a head, and llama.cpp neighbouring pairs.
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if data.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(data, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    out = Path(sys.argv[2])
    convert(Path(snapshot_download(sys.argv[1], allow_patterns=FILES, local_dir=out / "source")), out / "model.gguf")
