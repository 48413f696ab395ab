package safetensors

// Parse reads a file that is already in memory. The tensors' Data are views of data.
func Parse(data []byte) (*File, error) {
	c, err := parse(data)
	if err != nil {
		return nil, damaged("the data", err)
	}
	f := &File{tensors: map[string]mappedTensor{}, metadata: c.metadata}
	for name, t := range c.tensors {
		f.tensors[name] = mappedTensor{Tensor: t}
	}
	return f, nil
}
