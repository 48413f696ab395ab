package pickle

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
)

// legacyMagic is the number that opens the legacy format, as its first pickle spells it.
const legacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

var errBigEndian = unsupported{errors.New("it was saved on a big-endian machine")}

// parse returns the tensors of a checkpoint, each checked to lie inside the file.
func parse(file []byte) (map[string]*view, error) {
	var root any
	var err error
	switch {
	case bytes.HasPrefix(file, []byte("PK\x03\x04")):
		root, err = parseZip(file)
	case bytes.Contains(file[:min(len(file), 32)], []byte(legacyMagic)):
		root, err = parseLegacy(file)
	default:
		err = errors.New("it does not start as a PyTorch checkpoint does")
	}
	if err != nil {
		return nil, err
	}
	entries, _ := root.(dict)
	views := map[string]*view{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if v, ok := entries[name].(*view); ok {
			if v.storage.start < 0 {
				return nil, fmt.Errorf("it lacks the data of tensor %q", name)
			}
			views[name] = v
		}
	}
	if len(views) == 0 {
		return nil, unsupported{errors.New("it is not a state dict: no name at its top level holds a tensor")}
	}
	return views, nil
}

// parseZip reads an archive of FOLDER/data.pkl and one uncompressed FOLDER/data/KEY for each storage.
func parseZip(file []byte) (any, error) {
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, fmt.Errorf("it is truncated or damaged (%w)", err)
	}
	records := map[string]*zip.File{}
	for _, record := range archive.File {
		_, name, _ := strings.Cut(record.Name, "/")
		records[name] = record
	}
	locate := func(name string) (start int, data []byte, err error) {
		record := records[name]
		if record == nil {
			return 0, nil, fmt.Errorf("it lacks the record %q", name)
		}
		if record.Method != zip.Store {
			return 0, nil, unsupported{errors.New("it has been compressed since torch.save wrote it")}
		}
		offset, err := record.DataOffset()
		if err != nil || offset > int64(len(file)) || record.UncompressedSize64 > uint64(int64(len(file))-offset) {
			return 0, nil, fmt.Errorf("its record %q is damaged", name)
		}
		return int(offset), file[offset:][:record.UncompressedSize64], nil
	}

	if _, order, _ := locate("byteorder"); string(order) == "big" {
		return nil, errBigEndian
	}
	_, program, err := locate("data.pkl")
	if err != nil {
		return nil, err
	}
	// torch.save can be told to leave checksums at zero.
	if sum := records["data.pkl"].CRC32; sum != 0 && sum != crc32.ChecksumIEEE(program) {
		return nil, errors.New("its pickle does not match its checksum")
	}
	m := newMachine(program)
	root := m.load()
	if m.err != nil {
		return nil, m.err
	}
	for _, key := range slices.Sorted(maps.Keys(m.storages)) {
		s := m.storages[key]
		start, data, err := locate("data/" + key)
		if err != nil {
			return nil, err
		}
		if len(data) != s.bytes() {
			return nil, fmt.Errorf("storage %q has %d bytes, not %d", key, len(data), s.bytes())
		}
		s.start = start
	}
	return root, nil
}

// parseLegacy reads five pickles (magic, version, system, object, storage keys), then each storage's length and bytes.
func parseLegacy(file []byte) (any, error) {
	m := newMachine(file)
	m.load()
	m.load()
	if system := as[dict](m, m.load()); system["little_endian"] == false {
		return nil, errBigEndian
	}
	root := m.load()
	for _, item := range m.items(m.load()) {
		key := as[string](m, item)
		s := m.storages[key]
		if elements := m.unsigned(8); s == nil || s.elements != elements {
			m.fail(fmt.Errorf("storage %q is not as its pickle describes it", key))
			break
		}
		s.start = len(file) - len(m.input)
		m.take(s.bytes())
	}
	return root, m.err
}
