package download

import (
	"cmp"
	"net/url"
	"testing"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"https://ann:pw@host/a.csv":                 "https://xxxxx@host/a.csv",
		"https://token@host:8443/a.csv?k=1&sig=a/b": "https://xxxxx@host:8443/a.csv?xxxxx",
		"s3://ann:p/w#1@x@bucket/a.csv":             "s3://xxxxx@bucket/a.csv",
		`source = "HTTP://host/a?token" # why?`:     `source = "HTTP://host/a?xxxxx" # why?`,
		"https://host/a?xxxxx: 404 Not Found":       "",
		"hf://datasets/a/b@main/part-?.csv":         "",
		"https://host:8443/a@1/b.csv":               "",
		`"Is it https://host?\nAsk ann@host."`:      "",
	} {
		if got, want := Redact(text), cmp.Or(want, text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSecretsAreHiddenAlone(t *testing.T) {
	address, err := url.Parse("https://ann:p%2Fw@host/a?format=csv&sig=long%2Benough")
	if err != nil {
		t.Fatal(err)
	}
	if got := Redact("ann p/w p%2Fw csv long+enough long%2Benough", Secrets(address)...); got != "ann xxxxx xxxxx csv xxxxx xxxxx" {
		t.Error(got)
	}
}
