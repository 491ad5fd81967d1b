from metricframe.evaluation import purity


# --8<-- [start:purity]
def test_each_cluster_counts_its_largest_class():
    embedding = [[0], [1], [2], [100], [101], [102], [103]]
    assert purity(embedding, list("aabbbba")) == (2 + 3) / 7
    # --8<-- [end:purity]


# --8<-- [start:floor]
def test_useless_clusters_still_score_the_share_of_the_largest_class():
    embedding = [[0], [1], [2], [3], [100], [101], [102], [103]]
    assert purity(embedding, list("aaabaaab")) == 6 / 8
    # --8<-- [end:floor]
