"""The works that a Methods text cites."""

from collections.abc import Iterable

# From the words that stand in a citation's brackets, to the entry in a list of references.
REFERENCES: dict[str, str] = {
    "Akaike, 1974": (
        "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions "
        "on Automatic Control, 19(6), 716–723."
    ),
    "Bonett, 2006": (
        "Bonett, D. G. (2006). Approximate confidence interval for standard deviation of nonnormal "
        "distributions. Computational Statistics & Data Analysis, 50(3), 775–782."
    ),
    "Brown et al., 2001": (
        "Brown, L. D., Cai, T. T., & DasGupta, A. (2001). Interval estimation for a binomial "
        "proportion. Statistical Science, 16(2), 101–133."
    ),
    "Brunner et al., 1997": (
        "Brunner, E., Dette, H., & Munk, A. (1997). Box-type approximations in nonparametric "
        "factorial designs. Journal of the American Statistical Association, 92(440), 1494–1502."
    ),
    "CIE, 2018": (
        "CIE. (2018). Colorimetry (4th ed., CIE 015:2018). Commission Internationale de "
        "l'Éclairage."
    ),
    "Cooke et al., 2018": (
        "Cooke, J. R. H., Selen, L. P. J., van Beers, R. J., & Medendorp, W. P. (2018). Bayesian "
        "adaptive stimulus selection for dissociating models of psychophysical data. Journal of "
        "Vision, 18(8), 12."
    ),
    "Derrington et al., 1984": (
        "Derrington, A. M., Krauskopf, J., & Lennie, P. (1984). Chromatic mechanisms in lateral "
        "geniculate nucleus of macaque. The Journal of Physiology, 357, 241–265."
    ),
    "Efron & Stein, 1981": (
        "Efron, B., & Stein, C. (1981). The jackknife estimate of variance. The Annals of "
        "Statistics, 9(3), 586–596."
    ),
    "Fisher, 1993": (
        "Fisher, N. I. (1993). Statistical analysis of circular data. Cambridge University Press."
    ),
    "Fleming & Lau, 2014": (
        "Fleming, S. M., & Lau, H. C. (2014). How to measure metacognition. Frontiers in Human "
        "Neuroscience, 8, 443."
    ),
    "Greenhouse & Geisser, 1959": (
        "Greenhouse, S. W., & Geisser, S. (1959). On methods in the analysis of profile data. "
        "Psychometrika, 24(2), 95–112."
    ),
    "Hautus, 1995": (
        "Hautus, M. J. (1995). Corrections for extreme proportions and their biasing effects on "
        "estimated values of d′. Behavior Research Methods, Instruments, & Computers, 27(1), 46–51."
    ),
    "Hettmansperger & Sheather, 1986": (
        "Hettmansperger, T. P., & Sheather, S. J. (1986). Confidence intervals based on "
        "interpolated order statistics. Statistics & Probability Letters, 4(2), 75–79."
    ),
    "Holm, 1979": (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
        "Journal of Statistics, 6(2), 65–70."
    ),
    "Kaernbach, 1991": (
        "Kaernbach, C. (1991). Simple adaptive testing with the weighted up-down method. "
        "Perception & Psychophysics, 49(3), 227–229."
    ),
    "Kontsevich & Tyler, 1999": (
        "Kontsevich, L. L., & Tyler, C. W. (1999). Bayesian adaptive estimation of psychometric "
        "slope and threshold. Vision Research, 39(16), 2729–2737."
    ),
    "Mee, 1984": (
        "Mee, R. W. (1984). Confidence bounds for the difference between two probabilities. "
        "Biometrics, 40(4), 1175–1176."
    ),
    "le Cessie & van Houwelingen, 1995": (
        "Le Cessie, S., & van Houwelingen, H. C. (1995). Testing the fit of a regression model via"
        " score tests in random effects models. Biometrics, 51(2), 600–614."
    ),
    "Levitt, 1971": (
        "Levitt, H. (1971). Transformed up-down methods in psychoacoustics. Journal of the "
        "Acoustical Society of America, 49(2B), 467–477."
    ),
    "Macmillan & Creelman, 2005": (
        "Macmillan, N. A., & Creelman, C. D. (2005). Detection theory: A user's guide (2nd ed.). "
        "Erlbaum."
    ),
    "Maniscalco & Lau, 2012": (
        "Maniscalco, B., & Lau, H. (2012). A signal detection theoretic approach for estimating "
        "metacognitive sensitivity from confidence ratings. Consciousness and Cognition, 21(1), "
        "422–430."
    ),
    "Minka, 2001": (
        "Minka, T. P. (2001). Expectation propagation for approximate Bayesian inference. In "
        "Proceedings of the 17th Conference on Uncertainty in Artificial Intelligence (pp. "
        "362–369). Morgan Kaufmann."
    ),
    "Navarro & Fuss, 2009": (
        "Navarro, D. J., & Fuss, I. G. (2009). Fast and accurate calculations for first-passage "
        "times in Wiener diffusion models. Journal of Mathematical Psychology, 53(4), 222–230."
    ),
    "Neyman, 1937": (
        "Neyman, J. (1937). “Smooth test” for goodness of fit. Skandinavisk Aktuarietidskrift, 20, "
        "149–199."
    ),
    "Peirce et al., 2019": (
        "Peirce, J., Gray, J. R., Simpson, S., MacAskill, M., Höchenberger, R., Sogo, H., Kastman,"
        " E., & Lindeløv, J. K. (2019). PsychoPy2: Experiments in behavior made easy. Behavior "
        "Research Methods, 51(1), 195–203."
    ),
    "Prins & Kingdom, 2018": (
        "Prins, N., & Kingdom, F. A. A. (2018). Applying the model-comparison approach to test "
        "specific research hypotheses in psychophysical research using the Palamedes toolbox. "
        "Frontiers in Psychology, 9, 1250."
    ),
    "Prins, 2013": (
        "Prins, N. (2013). The psi-marginal adaptive method: How to give nuisance parameters the "
        "attention they deserve (no more, no less). Journal of Vision, 13(7), 3."
    ),
    "Rao, 1948": (
        "Rao, C. R. (1948). Large sample tests of statistical hypotheses concerning several "
        "parameters with applications to problems of estimation. Mathematical Proceedings of the "
        "Cambridge Philosophical Society, 44(1), 50–57."
    ),
    "Ratcliff, 1978": (
        "Ratcliff, R. (1978). A theory of memory retrieval. Psychological Review, 85(2), 59–108."
    ),
    "Rasmussen & Williams, 2006": (
        "Rasmussen, C. E., & Williams, C. K. I. (2006). Gaussian processes for machine learning. "
        "MIT Press."
    ),
    "Rigoux et al., 2014": (
        "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model "
        "selection for group studies—revisited. NeuroImage, 84, 971–985."
    ),
    "Schütt et al., 2016": (
        "Schütt, H. H., Harmeling, S., Macke, J. H., & Wichmann, F. A. (2016). Painfree and "
        "accurate Bayesian estimation of psychometric functions for (potentially) overdispersed "
        "data. Vision Research, 122, 105–123."
    ),
    "Smith & Pokorny, 1975": (
        "Smith, V. C., & Pokorny, J. (1975). Spectral sensitivity of the foveal cone photopigments "
        "between 400 and 500 nm. Vision Research, 15(2), 161–171."
    ),
    "Stockman & Sharpe, 2000": (
        "Stockman, A., & Sharpe, L. T. (2000). The spectral sensitivities of the middle- and "
        "long-wavelength-sensitive cones derived from measurements in observers of known genotype. "
        "Vision Research, 40(13), 1711–1737."
    ),
    "Trenti et al., 2010": (
        "Trenti, E. J., Barraza, J. F., & Eckstein, M. P. (2010). Learning motion: Human vs. "
        "optimal Bayesian learner. Vision Research, 50(4), 460–472."
    ),
    "Watson, 2017": (
        "Watson, A. B. (2017). QUEST+: A general multidimensional Bayesian adaptive psychometric "
        "method. Journal of Vision, 17(3), 10."
    ),
    "Welch, 1947": (
        "Welch, B. L. (1947). The generalization of “Student's” problem when several different "
        "population variances are involved. Biometrika, 34(1–2), 28–35."
    ),
    "Williams, 1949": (
        "Williams, E. J. (1949). Experimental designs balanced for the estimation of residual "
        "effects of treatments. Australian Journal of Scientific Research, Series A, 2(2), "
        "149–168."
    ),
}


def cited_in(paragraphs: Iterable[str]) -> list[str]:
    """List the references for a text.

    Args:
        paragraphs: Text with citations such as "(Prins, 2013)".

    Returns:
        The full reference of each work that is cited, in alphabetical order.
    """
    text = "\n".join(paragraphs)
    return sorted(reference for key, reference in REFERENCES.items() if key in text)
