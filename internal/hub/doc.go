// Package hub finds a model's files, in a folder or on the Hugging Face Hub, and a dataset's there.
//
// Downloads go to the cache that huggingface_hub uses, in its layout and under its locks, so each finds what the other
// fetched. Whatever the cache can answer needs no network: a branch stays at the commit it was first resolved to, until
// huggingface_hub moves it or its file under refs/ is deleted.
package hub
