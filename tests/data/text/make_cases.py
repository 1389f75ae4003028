"""Writes cases.json: two tiny tokenizers, chat templates, and what transformers makes of some examples.

Needs transformers and Jinja. Usage: make_cases.py
"""

import json
import tempfile
from pathlib import Path

import tokenizers
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.utils.chat_template_utils import _compile_jinja_template

TEMPLATES = {
    "chatml": """{% for m in messages %}{% if loop.first and m['role'] != 'system' %}{{ '<|im_start|>system
Be brief<|im_end|>
' }}{% endif %}{{'<|im_start|>' + m['role'] + '\\n' + m['content'] + '<|im_end|>\\n'}}{% endfor %}
{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}""",
    "llama": """{{- bos_token }}
{%- if not day is defined %}{% set day = strftime_now("%d %b %Y") if strftime_now is defined else "never" %}{% endif %}
{#- The first message may join the header. #}
{%- set rules = "" %}
{%- if messages[0].role == 'system' %}
    {%- set rules = messages[0].content|trim %}
    {%- set messages = messages[1:] %}
{%- endif %}
{{- "<|start_header_id|>system<|end_header_id|>\\n\\n" + day + "\\n" + rules + "<|eot_id|>" }}
{%- if tools is not none %}{{ tools | tojson(indent=4) }}{% endif %}
{%- for m in messages %}
    {%- if not (m.role == 'tool' or 'tool_calls' in m) %}
        {{- '<|start_header_id|>' + m.role + '<|end_header_id|>\\n\\n'+ m.content | trim + '<|eot_id|>' }}
    {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}
{%- endif %}
""",
}
DATE = "26 Jul 2024"
SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def chat(*turns):
    return [{"role": role, "content": content} for role, content in zip(turns[::2], turns[1::2])]


CHATS = [
    chat("user", "hi", "assistant", "yes"),
    chat("system", " no\u00a0", "user", "a", "assistant", "\nthe é ", "user", "b<|im_end|>", "assistant", ""),
]
RENDERINGS = [
    "  {% if true %}\n a\r\n\t{# note #}\nb  {% endif %}\n{{ 'c' }}\n  {{ 'd' }}\n\n",
    "a \n {%- if true -%} \n b {%+ endif +%}\n c {#- x -#} d {{- 'e' -}} \u00a0f",
    "{% set x = 'a' %}{% for m in messages %}{{ x }}{% set x = m.role %}{{ x }}{% endfor %}{{ x }}{{ m }}",
    "{% for m in messages[1:-1] %}{{ loop.index }}{{ loop.revindex0 }}{{ 'L' if loop.last }}{% endfor %}",
    "{% if 1 > 2 %}a{% elif none %}b{% elif messages|length >= 5 %}c{% else %}d{% endif %}",
    "{{ '' or 'a' }}{{ 'b' and 'c' }}{{ (false and missing.x) or 'd' }}{{ missing.x if false else 'e' }}",
    "{{ messages[-1]['role'] }}{{ messages[9] }}{{ messages[-9] }}{{ messages[0].content.strip() }}{{ -7 % 3 - 4 }}",
    "{{ 'y' if 'user' in ['a', 'user',] and 'b' not in 'xyz' and not not 1 and messages[0] is mapping else 'n' }}",
    "{{ \"}} %} \\\" '\\t\" }}{ x } {% for m in missing %}a{% endfor %}{{ 'y' if (1 == 1) != (2 <= 1) }}",
]
LOWERED = ["ΟΔΟΣ ΟΔΟΣ. Σ ΑΣ'Α", "İSTANBUL ÉTÉ ẞ ǅ Ⅷ"]


def files_of(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        return {path.name: json.dumps(json.loads(path.read_text()), ensure_ascii=False, separators=",:") for path in Path(folder).glob("*.json")}


def make_decoder():
    """A byte's id is its value."""
    merges = [("Ġ", "y"), ("Ċ", "Ċ"), ("t", "h")]
    vocabulary = {letter: byte for byte, letter in bytes_to_unicode().items()}
    vocabulary |= {"".join(pair): 256 + place for place, pair in enumerate(merges)}
    inner = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.add_special_tokens(SPECIAL)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", eos_token="</s>")


def make_encoder():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "mill", "##s"]
    return transformers.BertTokenizer({word: place for place, word in enumerate(words)}, do_lower_case=False)


def shifted(tokenizer, text, spans):
    """A token is a target if any of its characters lies in a span."""
    encoded = tokenizer(text, return_offsets_mapping=True)
    marks = [int(any(first < end and last > start for start, end in spans)) for first, last in encoded.offset_mapping]
    return {"inputs/input_ids": encoded.input_ids[:-1], "y": encoded.input_ids[1:], "weight": marks[1:]}


def completion_case(tokenizer, prompt, completion):
    text = prompt + completion.removesuffix("</s>") + "</s>"
    return {"line": {"prompt": prompt, "completion": completion}, "arrays": shifted(tokenizer, text, [(len(prompt), len(text))])}


def apply_template(tokenizer, name, messages, **options):
    return tokenizer.apply_chat_template(messages, chat_template=TEMPLATES[name], day=DATE, **options)


def chat_case(tokenizer, name, line):
    messages = line.get("messages") or line["prompt"] + line["completion"]
    spans = [
        (
            len(apply_template(tokenizer, name, messages[:place], tokenize=False, add_generation_prompt=True)),
            len(apply_template(tokenizer, name, messages[: place + 1], tokenize=False).removesuffix("\n")),
        )
        for place in range(len(line.get("prompt", [])), len(messages))
        if messages[place]["role"] == "assistant"
    ]
    arrays = shifted(tokenizer, apply_template(tokenizer, name, messages, tokenize=False), spans)
    assert arrays["y"] == apply_template(tokenizer, name, messages, return_dict=False)[1:]
    return {"template": name, "line": line, "arrays": arrays}


def encoder_case(tokenizer, line):
    encoded = tokenizer(line["text"], line.get("text_pair"), truncation=True, max_length=8)
    return {"line": line, "arrays": {f"inputs/{name}": values for name, values in encoded.items()}}


def make_cases():
    decoder, encoder = make_decoder(), make_encoder()
    lines = [{"messages": messages} for messages in CHATS] + [{"prompt": CHATS[1][:4], "completion": CHATS[0][1:]}]
    texts = [{"text": "a mills A"}, {"text": "a b c a b c a"}, {"text": "a b c a b c", "text_pair": "mill b"}]
    return {
        "decoder": files_of(decoder),
        "encoder": files_of(encoder),
        "templates": TEMPLATES,
        "date": DATE,
        "encoded": [encoder_case(encoder, line) for line in texts],
        "completions": [completion_case(decoder, *pair) for pair in [("Q:", " the"), ("A: ", "yes"), ("B\n\n", "no"), ("", "no</s>")]],
        "chats": [chat_case(decoder, name, line) for name in TEMPLATES for line in lines],
        "prompts": [
            {"template": name, "system": system, "ids": apply_template(decoder, name, messages, add_generation_prompt=True, return_dict=False)}
            for name in TEMPLATES
            for system, messages in [(None, chat("user", "hi")), ("no", chat("system", "no", "user", "hi"))]
        ],
        "variables": {"messages": CHATS[1]},
        "renderings": [[source, _compile_jinja_template(source).render(messages=CHATS[1])] for source in RENDERINGS],
        "lowered": [[text, text.lower()] for text in LOWERED],
    }


if __name__ == "__main__":
    rows = [f"{json.dumps(key)}:{json.dumps(value, ensure_ascii=False, separators=',:')}" for key, value in make_cases().items()]
    Path(__file__).with_name("cases.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
