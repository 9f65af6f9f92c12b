# The peers in R: Rscript peers.R FOLDER
#
# Each line of input calls a function below, with data that are raw doubles in FOLDER. The answer is
# written beside them: the CPU seconds of the fit alone, and then the estimate, column by column.

suppressMessages({
  library(flexmix)
  library(mclust)
  library(splines)
})

path <- function(name) file.path(commandArgs(trailingOnly = TRUE), name)
read <- function(name, width) {
  drop(matrix(readBin(path(name), "double", file.size(path(name)) / 8), ncol = width, byrow = TRUE))
}
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])
normals <- function(points, means, sds) {
  mapply(function(mean, sd) dnorm(points, mean, sd), means, sds)
}

# The curves on the scale of the link, with a spline of each covariate. Of several k, BIC chooses.
run_flexmix <- function(x, y, grid, k, df, starts, family = "gaussian", trials = NULL) {
  rows <- data.frame(x = x)
  spline <- sprintf("bs(%s, df = %d)", names(rows), df)
  formula <- reformulate(spline, if (is.null(trials)) "y" else "cbind(y, trials - y)")
  time <- seconds(fit <- stepFlexmix(
    formula,
    data = rows, model = FLXMRglm(family = family), k = k, nrep = starts, verbose = FALSE
  ))
  if (length(k) > 1) fit <- getModel(fit, "BIC")
  bases <- Map(function(own, at) predict(bs(own, df = df), at), rows, data.frame(grid))
  design <- cbind(1, do.call(cbind, bases))
  c(time, design %*% head(as.matrix(parameters(fit)), ncol(design)))
}

# The densities of k clusters, each merged from normal components.
run_mclust <- function(y, grid, k) {
  time <- seconds({
    fit <- Mclust(y, G = k:12, verbose = FALSE)
    if (fit$G > k) steps <- clustCombi(fit)$combiM
  })
  members <- diag(fit$G)
  if (fit$G > k) for (count in (fit$G - 1):k) members <- steps[[count]] %*% members
  masses <- t(members) * fit$parameters$pro
  parts <- normals(grid, fit$parameters$mean, sqrt(fit$parameters$variance$sigmasq))
  c(time, parts %*% prop.table(masses, 2))
}

# Each row's cluster, with their number left to BIC.
run_mclust_labels <- function(y) {
  time <- seconds(fit <- Mclust(y, verbose = FALSE))
  c(time, fit$classification - 1)
}

# The density of the whole mixture, from 100 atoms. Building the likelihood matrix is not timed.
run_mixsqp <- function(y, grid) {
  atoms <- seq(min(y), max(y), length.out = 100)
  sd <- atoms[2] - atoms[1]
  likelihoods <- normals(y, atoms, sd)
  time <- seconds(fit <- mixsqp::mixsqp(likelihoods, control = list(verbose = FALSE)))
  c(time, normals(grid, atoms, sd) %*% fit$x)
}

# Small first fits load and compile what the timed ones need.
x <- ppoints(200)
y <- rnorm(200, c(0, 5))
invisible(list(run_flexmix(x, y, x, 2, 8, 3), run_mclust(y, x, 2), run_mixsqp(y, x)))

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  set.seed(1)
  failure <- try(writeBin(suppressWarnings(eval(str2lang(line))), path("answer")), silent = TRUE)
  writeLines(if (is.null(failure)) "done" else gsub("\n", " ", failure))
  flush(stdout())
}
