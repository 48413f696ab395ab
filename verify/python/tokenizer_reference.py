"""Print what the tokenizers library makes of some texts, as JSON lines for the Go tests.

    python tokenizer_reference.py FOLDER [--varied N] [--auto] [TEXT_FILE[:LINES] ...]

FOLDER holds a checkpoint's tokenizer. Each line of each text file (plain or gzipped) is one text.
"""

import argparse
import gzip
import json
import random
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

SENTENCES = [
    "The lighthouse keeper counted 1234567 gulls, and wrote the number in her diary.",
    "I'm sure they'll say it's John's, but WE'VE SEEN that you'd lose; don't, can't, 'tis, I'ſ.",
    "Q: What is the capital of Portugal?\nA: Lisbon.\n\nQ: How many legs has a spider?\nA: Eight.",
    "def area(radius: float) -> float:\n    if radius <= 0:\n\t\treturn 0.0\n    return 3.14159 * radius**2\r\n",
    'for (int i = 0; i < n; ++i) { total += a[i] / 2.5e-3; }  // a?!b "quoted" \\ path/to/file_name.c',
    "Visit https://example.org/a?b=1&c=%20#top or write to some.one@example.org ($19.99, 50% off).",
    "今日は雨なので、図書館で本を読みます。コーヒーは３００円、ｶﾞｲﾄﾞﾌﾞｯｸは㈱の売店にあります。",
    "오늘은 비가 와서 도서관에서 책을 읽었습니다. 값은 삼천 원이에요 ㅋㅋㅋ",
    "我们明天早上八点在火车站见面，别忘了带𠮷野家的票。",
    "Hôm nay trời đẹp, nhiều người Việt đi làm việc và học hợp tác với nhau.",
    "Größere Äpfel kosten mehr; l'été à Besançon était naïf. İstanbul ışık ǅ ΟΔΟΣ οδός Ελλάδα.",
    "Вчера мы гуляли по набережной, а ёж спал. مرحبا بكم في المدينة ١٢٣ שָׁלוֹם",
    "नमस्ते, क्या आप हिन्दी पढ़ते हैं? क्षमा करें। สวัสดีครับ น้ำแข็ง தமிழ் বাংলা",
    "Well done 👍🏽 👨‍👩‍👧‍👦 🇯🇵🇧🇷 ❤️ 1️⃣ 🙂🙂🙂 ™ ½ ² Ⅷ ﬁne Ｗｉｄｅ 𝐛𝐨𝐥𝐝 … — “curly” ‘quotes’ ´ ¨",
]
SPACES = [
    " ",
    " ",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\r\n",
    "\t",
    " \n ",
    "\n\n  ",
    "\xa0",
    "\u3000",
    "\u2009",
    "\u2028",
    "\x85",
]
ODDITIES = list("\x00\x04\x0b\x1c\x7f\xad\u200b\u200d\u202e\ufeff\ufffd\ue000\u0301\u0323\u0344\u3099\u212b▁ĠĊ")
ODDITIES += ["##", "<0x41>", "\U0001f9ff", "\U000f0000", "'", "'S", "e\u0301\u0323", "\u0958"]
ODDITIES += list("\u061d\u0890\u0898\u166d\u1734\u1885\u32ff")  # added or reclassified since Unicode 8
EDGES = ["", " ", "  ", "\n", "Hi", " Hi", "Hi ", "a?!b", "1234567", "a\n\n  b", "\n\n\n   ", "x" * 101, "ab" * 150]


def varied_texts(count: int, tokens: list[str], seed: int = 0) -> list[str]:
    """Fixed edge cases, then random joins of sentence fragments, white space, odd characters and added tokens."""
    rng = random.Random(seed)

    def fragment() -> str:
        sentence = rng.choice(SENTENCES)
        start = rng.randrange(len(sentence))
        return sentence[start : start + rng.randint(1, 24)]

    makers = [
        fragment,
        lambda: unicodedata.normalize("NFD", fragment()),
        lambda: rng.choice(SPACES) * rng.choice([1, 1, 1, 2, 3, 9]),
        lambda: rng.choice(ODDITIES),
        lambda: rng.choice(tokens),
        lambda: str(rng.randrange(10 ** rng.randint(1, 9))),
    ]
    texts = EDGES + SENTENCES
    while len(texts) < count:
        texts.append("".join(make() for make in rng.choices(makers, [8, 1, 4, 2, 2, 1], k=rng.randint(1, 7))))
    return texts[:count]


def added_tokens(tokenizer: Tokenizer) -> list[str]:
    return [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())] or ["<s>"]


def open_tokenizer(folder: Path, auto: bool) -> Tokenizer:
    """Read tokenizer.json as it stands, or with auto whatever pipeline transformers builds."""
    if auto:
        from transformers import AutoTokenizer  # slow to import

        tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    else:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def cases(tokenizer: Tokenizer, texts: list[str], every: int = 1) -> Iterator[dict[str, Any]]:
    """Encode each text. For one in `every`, also encode it bare and as a pair, and decode it with ids mixed in."""
    rng = random.Random(0)
    size = tokenizer.get_vocab_size()

    def fields(encoding: Any) -> dict[str, Any]:
        return {"ids": encoding.ids, "typeids": encoding.type_ids, "offsets": encoding.offsets}

    for i, text in enumerate(texts):
        encoding = tokenizer.encode(text)
        case: dict[str, Any] = {"text": text, "want": fields(encoding), "decoded": tokenizer.decode(encoding.ids)}
        if i % every == 0:
            second = texts[i - 1][:20] or "b"
            noise = [n if rng.random() < 0.7 else rng.randrange(size + 3) for n in encoding.ids[:24]]
            case["more"] = {
                "bare": fields(tokenizer.encode(text, add_special_tokens=False)),
                "second": second,
                "pair": fields(tokenizer.encode(text, second)),
                "noise": noise,
                "noisetext": tokenizer.decode(noise, skip_special_tokens=False),
            }
        yield case


def read_lines(argument: str) -> list[str]:
    path, _, limit = argument.partition(":")
    with (gzip.open if path.endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        lines = [line.rstrip("\n") for line in file if line.strip()]
    return lines[: int(limit)] if limit else lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--varied", type=int, default=0, help="how many generated texts to add")
    parser.add_argument("--auto", action="store_true", help="load through transformers' AutoTokenizer")
    args = parser.parse_intermixed_args()
    tokenizer = open_tokenizer(args.folder, args.auto)
    texts = varied_texts(args.varied, added_tokens(tokenizer))
    texts += [line for argument in args.files for line in read_lines(argument)]
    sys.stdout.writelines(json.dumps(case) + "\n" for case in cases(tokenizer, texts, every=8))


if __name__ == "__main__":
    main()
