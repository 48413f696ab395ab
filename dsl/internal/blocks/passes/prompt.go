package passes

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"lmx/dsl/internal/lang"
	"lmx/dsl/internal/step"
	"lmx/internal/store"
	"lmx/internal/table"
	"lmx/runtime"
)

// PromptVersion is in the keys of the prompts that lmx adds tokens to: chats, and empty text.
const PromptVersion = "prompt 1"

const replyVersion = "reply 1"

var (
	TextOrIDs = lang.Either(lang.String, lang.TokenIDs)

	PromptAttribute   = step.Attribute{Name: "prompt", Type: TextOrIDs, PerRow: true, Doc: "Plain text, or token ids, which are used as they are."}
	StartAttribute    = step.Attribute{Name: "start_token", Type: lang.Bool, Doc: "Whether plain text begins with the model's start token. By default it does if the tokenizer adds one, or if the prompt is empty."}
	ChatAttribute     = step.Attribute{Name: "chat", Type: lang.Bool, Default: false, Doc: "Sends `prompt` as a user's message, through the model's chat template. `model.NAME.chat` says whether it has one. For a hosted model the default is true."}
	MessagesAttribute = step.Attribute{Name: "messages", Type: lang.ListOf(lang.Message), PerRow: true, Doc: "A chat, set out by the model's template. As in transformers, a message may have `reasoning_content`, `tool_calls` or `tool_call_id`."}

	ToolsAttribute     = step.Attribute{Name: "tools", Type: lang.Either(lang.String, lang.ListOf(lang.Either(lang.String, lang.Data))), PerRow: true, Doc: "The JSON schemas of the functions that a chat offers, as objects or as JSON text."}
	VariablesAttribute = step.Attribute{Name: "template_variables", Type: lang.Data, PerRow: true, Doc: "Further values for the chat template, such as `{ enable_thinking = false }`. One that is null is left out."}

	ContinueAttribute = step.Attribute{Name: "continue_final_message", Type: lang.Bool, Default: true, Doc: "If the last of `messages` is the assistant's, the model goes on from its end. If false, it is closed and a new turn opens."}
	ControlAttribute  = step.Attribute{Name: "parse_control_tokens", Type: lang.Bool, Default: false, Doc: "Lets text such as `<|im_end|>` in a chat's messages or continuation be that token. By default it stays text, and makes no turns."}
)

// Prompts are a step's prompt or messages, for each row.
type Prompts struct {
	Attribute              string
	Chat                   bool
	closed, ParsesControls bool  // as in runtime.Message
	start                  *bool // nil leaves the start token to the tokenizer
	Expr, tools, Variables *lang.RowExpr
	Over                   *table.Table
	rows                   []prompt
	Keys                   []store.Key
}

// A prompt is one row's ids, messages, or else text.
type prompt struct {
	text     string
	ids      []int32
	messages []runtime.Message
	options  runtime.ChatOptions
}

func ReadPrompts(a *step.Args, over *table.Table) *Prompts {
	p := &Prompts{
		Attribute: PromptSource(a), closed: !a.Bool(ContinueAttribute.Name), ParsesControls: a.Bool(ControlAttribute.Name),
		start: ReadStart(a), tools: a.Row("tools", over), Variables: a.Row(VariablesAttribute.Name, over), Over: over,
	}
	p.Chat = a.Bool("chat") || p.Attribute == "messages"
	if p.Chat && p.start != nil {
		a.Errorf("start_token", "Invalid prompt", `In a chat, the template writes the start token. To leave it out, set template_variables = { bos_token = "" }.`)
	} else if !p.Chat && a.Known("chat") {
		RefuseChatOptions(a, "tools", VariablesAttribute.Name)
	}
	p.Expr = a.Row(p.Attribute, over)
	return p
}

// PromptSource names the attribute that holds a step's prompts.
func PromptSource(a *step.Args) string {
	hasPrompt, hasMessages := a.Has("prompt"), a.Has("messages")
	if hasPrompt && hasMessages { // one spec may serve both chat models and others
		hasPrompt, hasMessages = !a.NullForAnyRow("prompt"), !a.NullForAnyRow("messages")
	}
	if hasPrompt == hasMessages {
		a.Errorf("", "Invalid prompt", "Give exactly one of \"prompt\" and \"messages\".")
	} else if hasMessages {
		return "messages"
	}
	return "prompt"
}

func ReadStart(a *step.Args) *bool {
	if !a.Has("start_token") || !a.Known("start_token") {
		return nil
	}
	return new(a.Bool("start_token"))
}

func RefuseChatOptions(a *step.Args, names ...string) {
	for _, name := range names {
		if a.Has(name) {
			a.Errorf(name, "Invalid prompt", "Only a chat template reads %q, and this is plain text. Set chat = true, or leave it out.", name)
		}
	}
}

func (p *Prompts) Evaluate() error {
	values, err := p.Expr.Present()
	if err != nil {
		return err
	}
	p.rows, p.Keys = make([]prompt, len(values)), make([]store.Key, len(values))
	for row, value := range values {
		if text, isText := value.(string); isText && row > 0 && values[row-1] == text {
			p.rows[row], p.Keys[row] = p.rows[row-1], p.Keys[row-1]
		} else if p.rows[row], p.Keys[row], err = p.read(value); err != nil {
			return RowError(p.Expr, p.Over, row, err)
		}
	}
	if err := p.addOption(p.tools, func(o *runtime.ChatOptions, v any) (err error) { o.Tools, err = readTools(v); return err }); err != nil {
		return err
	}
	if err := p.addOption(p.Variables, func(o *runtime.ChatOptions, v any) error { o.Variables = withoutNulls(v); return nil }); err != nil {
		return err
	}
	for row, r := range p.rows {
		if r.hasOptions() {
			p.Keys[row] = store.KeyOf(p.Keys[row], r.options.Tools, r.options.Variables)
		}
	}
	return nil
}

// ContinuedKey is a row's key for the steps that put a continuation after it. A new reply starts as the template starts one.
func (p *Prompts) ContinuedKey(row int) store.Key {
	if m := p.rows[row].messages; len(m) > 0 && (m[len(m)-1].Role != "assistant" || p.closed) {
		return store.KeyOf(replyVersion, p.Keys[row])
	}
	return p.Keys[row]
}

func (r prompt) hasOptions() bool { return len(r.options.Tools)+len(r.options.Variables) > 0 }

func (p *Prompts) addOption(expr *lang.RowExpr, set func(*runtime.ChatOptions, any) error) error {
	if expr == nil {
		return nil
	}
	values, err := expr.Values()
	for row, value := range values {
		if err := set(&p.rows[row].options, value); err != nil {
			return RowError(expr, p.Over, row, err)
		}
	}
	return err
}

func RowError(expr *lang.RowExpr, over *table.Table, row int, err error) error {
	return lang.Errorf(expr.Range(), "Invalid value", "In %q, %v.\n\nThis is %s.", expr.Name, err, lang.DescribeRow(over, row))
}

// read takes a text, ids or a list of messages.
func (p *Prompts) read(value any) (r prompt, key store.Key, err error) {
	text, isText := value.(string)
	switch {
	case p.Attribute == "messages":
		return p.readMessages(value.([]any))
	case !isText && (p.Chat || p.start != nil):
		return r, key, errors.New(`token ids are used as they are, so they go with neither "chat" nor "start_token"`)
	case !isText:
		r.ids, err = tokenIDs(value)
		return r, store.KeyOf("ids", r.ids), err
	case p.Chat:
		return p.readMessages([]any{map[string]any{"role": "user", "content": text}})
	case p.start != nil:
		key = store.KeyOf(text, *p.start)
	case text == "":
		key = store.KeyOf(PromptVersion, text, p.closed, p.ParsesControls)
	default:
		key = store.KeyOf(text)
	}
	return prompt{text: text}, key, nil
}

func (p *Prompts) readMessages(list []any) (r prompt, key store.Key, err error) {
	written := make([]any, len(list))
	r.messages = make([]runtime.Message, len(list))
	for i, item := range list {
		written[i] = withoutNulls(item)
		fields := withoutNulls(item)
		m := runtime.Message{Role: fields["role"].(string), ParseControlTokens: p.ParsesControls}
		m.Closed = p.closed && m.Role == "assistant" && i == len(list)-1
		delete(fields, "role")
		if content, ok := fields["content"].(string); ok {
			m.Content = content
			delete(fields, "content")
		} else {
			fields["content"] = nil
		}
		if calls := fields["tool_calls"]; calls != nil {
			if fields["tool_calls"], err = readToolCalls(calls); err != nil {
				return r, key, err
			}
		}
		if len(fields) > 0 {
			m.Fields = fields
		}
		r.messages[i] = m
	}
	return r, store.KeyOf(PromptVersion, written, p.closed, p.ParsesControls), nil
}

// withoutNulls copies an object. A table gives null for a key that only its other rows have.
func withoutNulls(v any) map[string]any {
	object, _ := v.(map[string]any)
	object = maps.Clone(object)
	maps.DeleteFunc(object, func(_ string, value any) bool { return value == nil })
	return object
}

// tokenIDs reads a value of the type lang.TokenIDs. The result is not nil.
func tokenIDs(v any) ([]int32, error) {
	ids, _ := v.([]int32)
	list, _ := v.([]any)
	ids = append([]int32{}, ids...)
	for _, item := range list {
		id := table.AsFloat(item)
		if id < 0 || id > math.MaxInt32 {
			return nil, fmt.Errorf("%.0f is not a token id", id)
		}
		ids = append(ids, int32(id))
	}
	return ids, nil
}

// TextOrTokens reads a value of the type textOrIDs.
func TextOrTokens(v any) (text string, ids []int32, err error) {
	text, isText := v.(string)
	if !isText && v != nil {
		ids, err = tokenIDs(v)
	}
	return text, ids, err
}

// Messages returns a row's chat. Plain text is one message with no role.
func (p *Prompts) Messages(row int) []runtime.Message {
	if p.Chat {
		return p.rows[row].messages
	}
	return []runtime.Message{{Content: p.rows[row].text}}
}

// IsOnlyText reports whether roles and texts say all there is to a row's prompt.
func (p *Prompts) IsOnlyText(row int) bool {
	r := p.rows[row]
	return p.start == nil && r.ids == nil && !r.hasOptions() && !slices.ContainsFunc(r.messages, func(m runtime.Message) bool { return m.Fields != nil })
}

func EncodeText(tokenizer *runtime.Tokenizer, text string, start *bool) (runtime.Input, error) {
	if start == nil {
		return tokenizer.Encode(text), nil
	}
	return tokenizer.EncodeWithStart(text, *start)
}

func (p *Prompts) Encode(row int, shared *Window) (in runtime.Input, err error) {
	if in, ok := shared.inputs[p.Keys[row]]; ok {
		return in, nil
	}
	switch r := p.rows[row]; {
	case p.Chat:
		in, err = shared.Tokenizer.EncodeChatWith(r.messages, r.options)
	case r.ids != nil:
		in = shared.Tokenizer.FromIDs(r.ids)
	default:
		in, err = EncodeText(shared.Tokenizer, r.text, p.start)
	}
	if err == nil {
		shared.inputs[p.Keys[row]] = in
	}
	return in, err
}

// DescribePrompts returns f of each row's tokens, through the store. Rows with one prompt share one result.
func DescribePrompts[T any](a *step.Args, p *Prompts, model *step.Model, over *table.Table, version string, f func(runtime.Input, *runtime.Tokenizer) T) ([]*T, error) {
	files, err := model.FilesKey(a.Context)
	if err != nil {
		return nil, err
	}
	work := step.Work{Bucket: store.KeyOf(version, "prompts", files), Keys: p.Keys, Quiet: true}
	work.Compute = func(rows []int, put func(int, store.Record) error) error {
		tokenizer, err := model.Tokenizer(a.Context)
		if err != nil {
			return a.Fail("model", "Cannot tokenize", err)
		}
		for _, row := range rows {
			in, err := p.Encode(row, NewWindow(tokenizer))
			if err != nil {
				return FailRow(a, p.Attribute, "Cannot tokenize", over, row, err)
			}
			record, err := step.Pack(f(in, tokenizer), nil)
			if err == nil {
				err = put(row, record)
			}
			if err != nil {
				return err
			}
		}
		return a.Context.Err()
	}
	work.Prepares = true
	records, err := a.Fill(work)
	described, known := make([]*T, len(records)), map[store.Key]*T{}
	for row, record := range records {
		if known[p.Keys[row]] == nil {
			if known[p.Keys[row]], err = step.Unpack[T](record, nil); err != nil {
				return nil, err
			}
		}
		described[row] = known[p.Keys[row]]
	}
	return described, err
}

const NotAtOneToken = "must all be captured at last_prompt, or all at last_generated"
