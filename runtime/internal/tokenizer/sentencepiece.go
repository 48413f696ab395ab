package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// sentencePiece is what transformers takes from a SentencePiece ModelProto.
type sentencePiece struct {
	pieces   []scoredPiece
	unknown  int32
	charsmap []byte
}

type scoredPiece struct {
	text  string
	score float64
	kind  uint64
}

// Kinds of piece, and field numbers, from sentencepiece_model.proto.
const (
	controlPiece, userDefinedPiece = 3, 4

	modelPieces, modelTrainer, modelNormalizer = 1, 2, 3
	pieceText, pieceScore, pieceKind           = 1, 2, 3
	trainerUnknownID                           = 40
	normalizerCharsmap                         = 2
)

// maxPieceBytes is far above SentencePiece's own limit of 512 characters. It keeps impliedMerges quick.
const maxPieceBytes = 4096

func parseSentencePiece(data []byte) (*sentencePiece, error) {
	m, complete := new(sentencePiece), false
	err := eachField(data, func(f field) error {
		switch f.number {
		case modelPieces:
			return m.addPiece(f.bytes)
		case modelTrainer:
			return eachField(f.bytes, func(f field) error {
				if f.number == trainerUnknownID {
					m.unknown = int32(f.integer)
				}
				return nil
			})
		case modelNormalizer:
			complete = true
			return eachField(f.bytes, func(f field) error {
				if f.number == normalizerCharsmap {
					m.charsmap = f.bytes
				}
				return nil
			})
		}
		return nil
	})
	if err == nil && (!complete || len(m.pieces) == 0) { // a file that is cut between two fields still parses
		err = errors.New("its pieces or its normaliser are missing")
	}
	if err != nil {
		return nil, fmt.Errorf("not a SentencePiece model: %w", err)
	}
	return m, nil
}

func (m *sentencePiece) addPiece(data []byte) error {
	var p scoredPiece
	err := eachField(data, func(f field) error {
		switch f.number {
		case pieceText:
			p.text = string(f.bytes)
		case pieceScore:
			p.score = float64(math.Float32frombits(uint32(f.integer)))
		case pieceKind:
			p.kind = f.integer
		}
		return nil
	})
	if err == nil && (p.text == "" || len(p.text) > maxPieceBytes || !utf8.ValidString(p.text)) {
		err = fmt.Errorf("piece %d is invalid", len(m.pieces))
	}
	m.pieces = append(m.pieces, p)
	return err
}

// field is one field of a protocol buffer.
type field struct {
	number  protowire.Number
	bytes   []byte
	integer uint64
}

func eachField(data []byte, visit func(field) error) error {
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		f, value := field{number: number}, data[tagSize:size]
		switch kind {
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(value)
		case protowire.VarintType:
			f.integer, _ = protowire.ConsumeVarint(value)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(value)
			f.integer = uint64(bits)
		}
		if err := visit(f); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

func (m *sentencePiece) tokensOfKind(kinds ...uint64) (tokens tokenList) {
	for _, p := range m.pieces {
		if slices.Contains(kinds, p.kind) {
			token := specialToken(p.text)
			token.Special, token.normalized = p.kind == controlPiece, new(false)
			tokens = append(tokens, token)
		}
	}
	return tokens
}

func vocabularyOf(pieces []scoredPiece) vocabulary {
	v := vocabulary{ids: make(map[string]int32, len(pieces))}
	for _, p := range pieces {
		v.add(p.text)
		v.scores = append(v.scores, p.score)
	}
	return v
}

// impliedMerges lists every way to make a token of two others, ranked by that token's id: SentencePiece stores no merges.
func impliedMerges(v *vocabulary) mergeList {
	merges := mergeList{}
	for _, token := range v.tokens {
		for cut := range token {
			_, hasLeft := v.ids[token[:cut]]
			if _, hasRight := v.ids[token[cut:]]; hasLeft && hasRight {
				merges = append(merges, [2]string{token[:cut], token[cut:]})
			}
		}
	}
	return merges
}
