package passes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// schemaKeys are in the order of transformers' get_json_schema, which is how models have met them. A spec's objects have no order.
var schemaKeys = []string{
	"id", "type", "function", "name", "items", "prefixItems", "additionalProperties", "nullable", "enum",
	"description", "parameters", "properties", "required", "arguments", "return",
}

// A schemaObject is part of a tool or of a call to one. It is written with schemaKeys first, and then its other keys, sorted.
type schemaObject map[string]any

func (o schemaObject) MarshalJSON() ([]byte, error) {
	rank := func(key string) uint { return uint(slices.Index(schemaKeys, key)) } // last if it has none
	var members [][]byte
	for _, key := range slices.SortedFunc(maps.Keys(o), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) }) {
		value := asSchema(o[key])
		if names, ok := value.(schemaObject); ok && key == "properties" { // they are the user's, and may be "name" or "type"
			properties := map[string]any{}
			for name, schema := range names {
				properties[name] = asSchema(schema)
			}
			value = properties
		} else if key == "arguments" {
			value = o[key]
		}
		member, err := json.Marshal(map[string]any{key: value})
		if err != nil {
			return nil, err
		}
		members = append(members, member[1:len(member)-1])
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

func asSchema(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return schemaObject(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = asSchema(item)
		}
		return items
	}
	return v
}

// readTools takes a list of objects, or JSON text, whose keys keep their order: of the whole list, or of each tool.
func readTools(v any) (tools []any, _ error) {
	list, _ := v.([]any)
	if text, isText := v.(string); isText {
		var items []json.RawMessage
		if err := json.Unmarshal([]byte(text), &items); err != nil {
			return nil, fmt.Errorf("as text, the tools must be a JSON list of objects: %w", err)
		}
		for _, item := range items {
			list = append(list, string(item))
		}
	}
	for i, item := range list {
		tool, err := readObject(item)
		if err != nil {
			return nil, fmt.Errorf("tool %d %w", i, err)
		}
		tools = append(tools, asSchema(tool))
	}
	return tools, nil
}

// readToolCalls takes a message's calls as transformers has them, or as OpenAI does, with the arguments as JSON text.
func readToolCalls(v any) (any, error) {
	list, isList := v.([]any)
	if !isList {
		return nil, errors.New(`"tool_calls" must be a list, such as [{ type = "function", function = { name = "f", arguments = { x = 1 } } }]`)
	}
	calls := make([]any, len(list))
	for i, item := range list {
		call, _ := item.(map[string]any)
		call = maps.Clone(call)
		function := call
		if inner, ok := call["function"].(map[string]any); ok {
			function = maps.Clone(inner)
			call["function"] = function
		}
		if _, isNamed := function["name"].(string); !isNamed {
			return nil, fmt.Errorf(`tool call %d names no function; write { type = "function", function = { name = "f", arguments = { x = 1 } } }`, i)
		}
		var err error
		if function["arguments"], err = readObject(function["arguments"]); err != nil {
			return nil, fmt.Errorf(`"arguments" of tool call %d %w`, i, err)
		}
		calls[i] = schemaObject(call)
	}
	return calls, nil
}

// readObject takes an object, or its JSON text.
func readObject(v any) (any, error) {
	if object, ok := v.(map[string]any); ok {
		return object, nil
	}
	var object map[string]any
	if text, _ := v.(string); json.Unmarshal([]byte(text), &object) == nil && object != nil {
		return json.RawMessage(text), nil
	}
	return nil, errors.New("must be an object, or the JSON text of one")
}
