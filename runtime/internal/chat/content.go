package chat

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ardanlabs/jinja"
)

// continueTag shows where the final message ends. Its space tells whether the template trims the message.
const continueTag = "CONTINUE_FINAL_MESSAGE_TAG "

// Continue writes the conversation up to the end of its last message's content, as transformers' continue_final_message does.
// If that message has reasoning and no content, it stops at the end of the reasoning.
func (t *Template) Continue(c *Conversation) (string, error) {
	last := len(c.messages) - 1
	message := mapText(c.messages[last], strings.Clone)
	final, fields := message.AsDict(), []string{"content"}
	if !final.Has("content") && final.Has("reasoning_content") {
		fields = []string{"reasoning_content", "thinking"}
	}
	if !final.Has("content") {
		final.Set("content", jinja.NewString(""))
	}
	if final.Data["tool_calls"].IsTruthy() || !final.Data[fields[0]].IsString() {
		return "", errors.New("the final assistant message has tool calls or is not text, so it cannot be continued; follow it with the tool's result, or close it")
	}
	content := final.Data[fields[0]].AsString()
	for _, field := range fields {
		final.Set(field, jinja.NewString(content+continueTag))
	}
	content = strings.Trim(content, pythonSpace)
	prompt, err := t.Render(&Conversation{append(c.messages[:last:last], message), c.variables}, false)
	if err != nil {
		return "", err
	}
	at := strings.LastIndex(prompt, strings.TrimSpace(continueTag))
	switch {
	case at < 0 || !strings.Contains(prompt, content):
		return "", errors.New("the final assistant message cannot be continued, since the chat template drops or rewrites part of it, " +
			"such as its reasoning; leave that part out, or write out the whole prompt as plain text")
	case strings.HasPrefix(prompt[at:], continueTag):
		return prompt[:at], nil
	}
	return strings.TrimRight(prompt[:at], pythonSpace), nil
}

// Gap returns the white space that the template writes between a prompt and the assistant's reply, such as the space after
// Llama 2's [/INST]. The prompt is the conversation as Render wrote it, with the generation prompt.
func (t *Template) Gap(c *Conversation, prompt string) string {
	reply, _ := NewConversation([]Message{{Role: "assistant", Content: continueTag}}, nil, nil) // only fields, tools and variables can be refused
	replied, err := t.Render(&Conversation{slices.Concat(c.messages, reply.messages), c.variables}, false)
	rest, follows := strings.CutPrefix(replied, prompt)
	gap, _, found := strings.Cut(rest, strings.TrimSpace(continueTag))
	if err != nil || !follows || !found || strings.Trim(gap, pythonSpace) != "" {
		return ""
	}
	return gap
}

// Samples returns some short chats as the template sets them out. They show how it marks the turns of each role that it takes.
func (t *Template) Samples() (chats []string) {
	for _, roles := range []string{"user", "system user", "user assistant user", "user assistant tool"} {
		var messages []Message
		for role := range strings.FieldsSeq(roles) {
			messages = append(messages, Message{Role: role, Content: "a"})
		}
		sample, _ := NewConversation(messages, nil, nil) // only fields, tools and variables can be refused
		if chat, err := t.Render(sample, true); err == nil {
			chats = append(chats, chat)
		}
	}
	return chats
}

// A Marker follows code points of the messages through a template, which may trim, move, repeat or drop them.
type Marker rune

// firstMarker begins the planes of private-use characters.
const firstMarker = '\U000F0000'

// Mark puts a character that the conversation lacks after the code points that find picks, in order, from each of its texts.
// The tools and variables count as the last message's.
func (c *Conversation) Mark(find func(message int, text string) []int) Marker {
	used := map[rune]bool{}
	mapText(jinja.NewList(append(slices.Clip(c.messages), c.variables)), func(text string) string {
		for _, r := range text {
			if r >= firstMarker {
				used[r] = true
			}
		}
		return text
	})
	marker := Marker(firstMarker)
	for used[rune(marker)] {
		marker++
	}
	mark := func(v jinja.Value, message int) jinja.Value {
		return mapText(v, func(text string) string { return marker.after(text, find(message, text)) })
	}
	for i, message := range c.messages {
		c.messages[i] = mark(message, i)
	}
	c.variables = mark(c.variables, len(c.messages)-1)
	return marker
}

// after puts the marker after some code points of s, which are given in order.
func (m Marker) after(s string, places []int) string {
	if len(places) == 0 {
		return s
	}
	var marked strings.Builder
	for i, r := range []rune(s) {
		marked.WriteRune(r)
		if _, found := slices.BinarySearch(places, i); found {
			marked.WriteRune(rune(m))
		}
	}
	return marked.String()
}

// Unmark takes the markers out of s, and returns the code points that they followed.
func (m Marker) Unmark(s string) (_ string, places []int) {
	parts, length := strings.Split(s, string(m)), 0
	for _, part := range parts[:len(parts)-1] {
		length += utf8.RuneCountInString(part)
		places = append(places, length-1)
	}
	return strings.Join(parts, ""), places
}
