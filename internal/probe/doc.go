// Package probe fits linear probes, and assigns rows to the folds that test them.
//
// A probe is a logistic regression with scikit-learn's default objective,
//
//	½‖w‖² + C Σᵢ sᵢ log(1 + exp(∓(w·xᵢ + b)))
//
// where the intercept b is not penalised and sᵢ is the weight of row i's class. Newton's method runs to the
// optimum, however badly the features are scaled. Make one [Features] for each set of features, such as a
// layer, and fit every fold and target from it: the fits share their costliest part. Each fit runs on the
// calling goroutine, so results do not depend on how many run at once.
package probe
