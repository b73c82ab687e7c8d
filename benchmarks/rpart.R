# Prints the seconds that rpart takes to grow and cross-validate a tree, and its held-out accuracy.
library(rpart)
d <- read.csv(commandArgs(TRUE)[1], na.strings = "", stringsAsFactors = TRUE)
train <- d[d$held_out == 0, names(d) != "held_out"]
test <- d[d$held_out == 1, ]
control <- rpart.control(cp = 0, xval = 5, minsplit = 20, minbucket = 7, maxdepth = 30,
                         maxcompete = 0, maxsurrogate = as.integer(commandArgs(TRUE)[2]))
seconds <- system.time({
  grown <- rpart(y ~ ., train, method = "class", control = control)
  tree <- prune(grown, cp = grown$cptable[which.min(grown$cptable[, "xerror"]), "CP"])
})[["elapsed"]]
cat(seconds, mean(predict(tree, test, type = "class") == test$y))
