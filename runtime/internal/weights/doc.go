// Package weights finds a checkpoint's tensors, in whichever files hold them, and puts them on a device.
package weights
