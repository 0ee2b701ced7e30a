// A scripted engine for llama-server. Preloaded, it takes the place of the model's arithmetic in libllama, and
// leaves the server, its templates, tokenizer, stop handling and parsers as they are.
//
// After a prompt that holds "[[script ID]]" the model says the token ids in the file ID of the working directory,
// after any other those in the file "default", and then its stop token.
// The server must run with one slot and no prompt cache, so that each prompt arrives whole and alone.

#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PROMPT = 1 << 20, MAX_SCRIPT = 1 << 16 };

static char prompt[MAX_PROMPT + 1];
static int prompt_bytes;
static llama_token script[MAX_SCRIPT];
static int script_tokens = -1; // negative while the prompt is still arriving
static int said;               // tokens of the script that the server has fed back

static const struct llama_vocab *vocab_of(struct llama_context *ctx) { return llama_model_get_vocab(llama_get_model(ctx)); }

int32_t llama_decode(struct llama_context *ctx, struct llama_batch batch) {
    if (batch.pos == NULL || batch.pos[0] == 0) {
        prompt_bytes = said = 0;
        script_tokens = -1;
    }
    if (script_tokens >= 0) {
        said += batch.n_tokens;
        return 0;
    }
    for (int i = 0; i < batch.n_tokens; i++) {
        int bytes = llama_token_to_piece(vocab_of(ctx), batch.token[i], prompt + prompt_bytes, MAX_PROMPT - prompt_bytes, 0, true);
        if (bytes < 0) {
            return -1;
        }
        prompt_bytes += bytes;
    }
    return 0;
}

static void load_script(void) {
    char id[64] = "default";
    prompt[prompt_bytes] = '\0';
    const char *cue = strstr(prompt, "[[script ");
    if (cue != NULL) {
        sscanf(cue, "[[script %63[A-Za-z0-9]", id);
    }
    FILE *file = fopen(id, "rb");
    if (file == NULL) {
        perror(id);
        abort();
    }
    script_tokens = (int)fread(script, sizeof *script, MAX_SCRIPT, file);
    fclose(file);
}

float *llama_get_logits_ith(struct llama_context *ctx, int32_t index) {
    (void)index;
    static float *logits;
    const struct llama_vocab *vocab = vocab_of(ctx);
    size_t size = (size_t)llama_vocab_n_tokens(vocab) * sizeof *logits;
    if (logits == NULL && (logits = malloc(size)) == NULL) {
        abort();
    }
    if (script_tokens < 0) {
        load_script();
    }
    memset(logits, 0, size);
    logits[said < script_tokens ? script[said] : llama_vocab_eos(vocab)] = 100;
    return logits;
}

// No grammar is enforced, since a script cannot follow where one would lead it.

struct llama_sampler *llama_sampler_init_grammar(const struct llama_vocab *vocab, const char *grammar, const char *root) {
    (void)vocab, (void)grammar, (void)root;
    return llama_sampler_chain_init(llama_sampler_chain_default_params());
}

struct llama_sampler *llama_sampler_init_grammar_lazy_patterns(const struct llama_vocab *vocab, const char *grammar, const char *root,
                                                               const char **patterns, size_t n_patterns,
                                                               const llama_token *tokens, size_t n_tokens) {
    (void)patterns, (void)n_patterns, (void)tokens, (void)n_tokens;
    return llama_sampler_init_grammar(vocab, grammar, root);
}
