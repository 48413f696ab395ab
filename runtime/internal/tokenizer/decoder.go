package tokenizer

import (
	"fmt"
	"strconv"
	"strings"

	"lmx/runtime/internal/tokenizer/aligned"
)

// decoder is a chain of decoders, in a form that works a token at a time: each token is rewritten, then read as
// bytes, and the start of the whole text is stripped.
type decoder struct {
	rewrites     []func(token string, first bool) string
	byteLevel    bool   // tokens are written in GPT-2's alphabet
	byteFallback bool   // <0xNN> is a byte
	strip        string // is dropped from the start of the text,
	stripCount   int    // at most this often
}

func newDecoder(spec *component) (d decoder, err error) {
	if spec == nil {
		d.rewrites = append(d.rewrites, joinWords("", false))
	}
	fused, previous := false, ""
	for _, c := range spec.flatten() {
		perToken := !fused && !d.byteFallback
		switch {
		case c.Type == "Fuse":
			fused = true
		case c.Type == "ByteLevel" && perToken:
			d.byteLevel, fused = true, true
		case c.Type == "ByteFallback" && perToken:
			d.byteFallback = true
		case c.Type == "Strip" && fused && c.Stop == 0 && d.stripCount == 0:
			d.strip, d.stripCount = c.Content, c.Start
		case c.Type == "WordPiece" && perToken:
			d.rewrites = append(d.rewrites, joinWords(c.Prefix, c.Cleanup))
		case c.Type == "Replace" && perToken:
			find, err := c.Pattern.Compile()
			if err != nil {
				return d, err
			}
			d.rewrites = append(d.rewrites, replaceInToken(c, find))
		case c.Type == "Metaspace" && perToken:
			scheme, err := c.prependScheme()
			if err != nil {
				return d, err
			}
			d.rewrites = append(d.rewrites, unmarkSpaces(c.Replacement, scheme != "never"))
		case previous != "":
			return d, fmt.Errorf("decoder %q is not supported after %q", c.Type, previous)
		default:
			return d, unsupported("decoder", c.Type)
		}
		previous = c.Type
	}
	return d, nil
}

func replaceInToken(c *component, find aligned.Matcher) func(string, bool) string {
	if c.Pattern.String != "" {
		return func(token string, _ bool) string { return strings.ReplaceAll(token, c.Pattern.String, c.Content) }
	}
	rewrite := normalizer{replace(find, c.Content)}
	return func(token string, _ bool) string { return string(rewrite.apply(aligned.New(token)).Runes) }
}

func unmarkSpaces(mark string, prepended bool) func(string, bool) string {
	return func(token string, first bool) string {
		if first && prepended {
			return strings.ReplaceAll(token, mark, "")
		}
		return strings.ReplaceAll(token, mark, " ")
	}
}

// wordPieceCleanup is applied in order, within each token.
var wordPieceCleanup = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"}, {" 'm", "'m"},
	{" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

// joinWords puts a space before each token, unless it has the prefix that continues a word.
func joinWords(prefix string, cleanup bool) func(string, bool) string {
	return func(token string, first bool) string {
		switch {
		case first:
		case prefix != "" && strings.HasPrefix(token, prefix):
			token = token[len(prefix):]
		default:
			token = " " + token
		}
		if cleanup {
			for _, rule := range wordPieceCleanup {
				token = strings.ReplaceAll(token, rule[0], rule[1])
			}
		}
		return token
	}
}

// appendToken appends a token's bytes to dst, and reports whether it was one of byte fallback's.
func (d *decoder) appendToken(dst []byte, token string, first bool) (_ []byte, fallback bool) {
	return d.appendRewritten(dst, d.rewrite(token, first))
}

func (d *decoder) rewrite(token string, first bool) string {
	for _, rewrite := range d.rewrites {
		token = rewrite(token, first)
	}
	return token
}

func (d *decoder) appendRewritten(dst []byte, token string) (_ []byte, fallback bool) {
	if d.byteFallback && len(token) == 6 && strings.HasPrefix(token, "<0x") && token[5] == '>' {
		if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
			return append(dst, byte(b)), true
		}
	}
	if !d.byteLevel {
		return append(dst, token...), false
	}
	start := len(dst)
	for _, r := range token {
		if int(r) >= len(runeBytes) || runeBytes[r] < 0 { // an added token, written as plain text
			return append(dst[:start], token...), false
		}
		dst = append(dst, byte(runeBytes[r]))
	}
	return dst, false
}

// stripStart drops up to left copies of d.strip from the start of s, and says how many may still go after s.
func (d *decoder) stripStart(s string, left int) (string, int) {
	for ; left > 0 && s != ""; left-- {
		if d.strip == "" || !strings.HasPrefix(s, d.strip) {
			return s, 0
		}
		s = s[len(d.strip):]
	}
	return s, left
}
