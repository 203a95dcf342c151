#include "metrics/words.h"

#include <strings.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/text.h"
#include "sweep/number.h"

enum {
    LONGEST_WORD = 96,
    OF_PARTS =
        WORD_METRIC | WORD_AMBIGUOUS | WORD_SETTING | WORD_CONFIG | WORD_RESULT | WORD_HAS_SPLIT,
};

static const struct {
    unsigned meaning;
    const char *words;
} vocabulary[] = {
    {WORD_METRIC,
     "loss losses acc accu accuracy ppl perplexity bleu rouge rougel cider meteor chrf wer cer "
     "auc auroc aucpr auprc roc f1 fscore fmeasure r2 ap ar mrr ndcg iou miou dice psnr ssim "
     "lpips fid kid mse rmse rmsle mae mape nll xent elbo kl kld bpb bpc bpd entropy reward "
     "rewards rew recall prec top1 top5 mcc kappa pearson spearman spearmanr eer epe "
     "sensitivity specificity hits"},
    {WORD_METRIC | WORD_AMBIGUOUS,
     "error err errd errg score precision return returns ret cost objective metric map "
     "likelihood correlation success em fitness"},
    {WORD_SETTING,
     "lr learning size sizes bs bsz epochs seed dropout decay wd momentum beta betas gamma alpha "
     "lambda eps epsilon interval freq frequency every workers layers dim dims heads hidden "
     "width depth warmup patience smoothing weight weights coef coeff thresh thres threshold thr "
     "clip scale accumulation accum classes temperature iters gpus port"},
    {WORD_AMBIGUOUS, "threshold temperature size weight scale alpha beta gamma coef"},
    {WORD_CONFIG, "namespace config configs configuration cfg args arguments opt opts options "
                  "settings params parameters hparams hyperparameters hyperparams hyp flags"},
    {WORD_RESULT | WORD_HEADING,
     "result results metric metrics stats statistics scores summary output performance task"},
    {WORD_TRAINING | WORD_HAS_SPLIT, "train training trn trainset"},
    {WORD_EVALUATION | WORD_HAS_SPLIT,
     "val valid validation validate validating test testing eval evaluation evaluate evaluating "
     "dev holdout vali valset validset devset testset"},
    {WORD_PREFIX, "train training val valid validation test eval best"},
    {WORD_BEST, "best"},
    {WORD_SPLIT_KEY, "split phase mode stage set subset dataset type"},
    {WORD_STEP, "step steps iter iteration iterations itr batch global_step num_updates update "
                "updates total_timesteps timesteps"},
    {WORD_EPOCH, "epoch ep episode round"},
    {WORD_REPEAT, "fold run trial seed"},
    {WORD_VAGUE, "value set subset data dataset split images samples examples is was"},
    {WORD_STATISTIC, "avg average mean std min max"},
    {WORD_LINK, "is was of"},
    {WORD_PLAIN, "a an the of on in at to for from with by and or is was are were be over after "
                 "per than took reached s ms sec secs seconds minute minutes hour hours kb mb gb "
                 "mib gib true false none am pm"},
    {WORD_HEADING, "running run start starting begin error set data phase model final now"},
    {WORD_STATUS,
     "saved saving save checkpoint model improved improvement no not new done finished "
     "complete completed end final last converged stopped stopping"},
    {WORD_SOURCE, "loaded restored pretrained baseline"},
    {WORD_RESUME, "resume resumed resuming"},
    {WORD_GROUP, "fold class client"},
    {WORD_PROCESS, "rank worker"},
    {WORD_WRAPPER, "tensor array devicearray tf.tensor np.float16 np.float32 np.float64 np.int64"},
    {WORD_NOT_FINITE, "nan inf infinity"},
};

static struct map by_hash;

static unsigned look_up(const char *lower, size_t length)
{
    return (uintptr_t)map_get(&by_hash, hash_bytes(HASH_SEED, lower, length));
}

static void index_vocabulary(void)
{
    for (size_t i = 0; i < LENGTH(vocabulary); i++)
        for (const char *word = vocabulary[i].words; *word; word += *word == ' ') {
            size_t length = strcspn(word, " ");
            uintptr_t meaning = look_up(word, length) | vocabulary[i].meaning;
            map_put(&by_hash, hash_bytes(HASH_SEED, word, length), (void *)meaning);
            word += length;
        }
}

bool word_is_among(const char *word, size_t length, const char *others)
{
    for (size_t size; (size = strcspn(others, " ")) > 0; others += size + (others[size] == ' '))
        if (size == length && strncasecmp(word, others, length) == 0)
            return true;
    return false;
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

/* As in logloss or valacc. */
static bool is_run_together(const char *lower, size_t length)
{
    return ends_with(lower, length, "loss") || ends_with(lower, length, "acc");
}

/* A part may go on with a number, as mAP50 does. */
static unsigned part_meaning(const char *lower, size_t length)
{
    size_t letters = 0;
    while (letters < length && !is_digit(lower[letters]))
        letters++;
    unsigned meaning = letters > 0 ? look_up(lower, letters) : 0;
    if (letters + 1 == length) /* As in f1 or top5. */
        meaning |= look_up(lower, length);
    return (meaning & OF_PARTS) | (is_run_together(lower, letters) ? WORD_METRIC : 0);
}

/* Parts end at punctuation. With `at_capitals`, they also end where a capital follows. */
static unsigned parts_meaning(const char *word, const char *lower, size_t length, bool at_capitals)
{
    unsigned meaning = 0;
    for (size_t start = 0, end; start < length; start = MAX(end, start + 1)) {
        for (end = start; end < length && (is_lower(lower[end]) || is_digit(lower[end])); end++)
            if (at_capitals && end > start && is_upper(word[end]) && !is_upper(word[end - 1]))
                break;
        meaning |= part_meaning(lower + start, end - start);
    }
    return meaning;
}

static unsigned level_meaning(const char *word, size_t length)
{
    static const char *const levels[] = {"INFO", "DEBUG", "WARN", "ERROR", "CRITICAL", "FATAL"};
    for (size_t i = 0; i < LENGTH(levels); i++)
        if (length >= strlen(levels[i]) && skip_prefix(word, levels[i]))
            return WORD_LEVEL | (i >= 2 ? WORD_ALARM : 0);
    return 0;
}

/* Leaves out the endings of "Val." and "valid_1's". */
static size_t stem_length(const char *lower, size_t length)
{
    length -= ends_with(lower, length, "'s") ? 2 : 0;
    while (length > 0 && (is_digit(lower[length - 1]) || strchr("._-", lower[length - 1])))
        length--;
    return length;
}

unsigned word_meaning(const char *word, size_t length)
{
    char lower[LONGEST_WORD];
    if (by_hash.count == 0)
        index_vocabulary();
    unsigned meaning =
        length > 1 && is_upper(word[0]) && is_upper(word[1]) ? level_meaning(word, length) : 0;
    if (ends_with(word, length, "Error") || ends_with(word, length, "error") ||
        ends_with(word, length, "Warning") || ends_with(word, length, "warning") ||
        ends_with(word, length, "Exception"))
        meaning |= WORD_EXCEPTION;
    if (length > LONGEST_WORD)
        return meaning | WORD_NUMBERED;

    bool compound = false, camel = false;
    for (size_t i = 0; i < length; i++) {
        lower[i] = is_upper(word[i]) ? word[i] - 'A' + 'a' : word[i];
        compound |= !is_lower(lower[i]);
        camel |= i > 0 && is_upper(word[i]) && !is_upper(word[i - 1]);
        if (is_digit(word[i]) || (i + 1 < length && (word[i] == '.' || word[i] == '/')))
            meaning |= WORD_NUMBERED;
        if (i > 0 && word[i - 1] == '@' && is_digit(word[i])) /* As in hit@10. */
            meaning |= WORD_METRIC;
    }
    meaning |= look_up(lower, length);
    if (!compound && !camel)
        return meaning | (is_run_together(lower, length) ? WORD_METRIC : 0);
    meaning |= parts_meaning(word, lower, length, false);
    if (length > 4 && memcmp(lower, "top", 3) == 0 && is_digit(lower[4])) /* As in top-5. */
        meaning |= WORD_METRIC;
    if (camel)
        meaning |= parts_meaning(word, lower, length, true);
    unsigned stem = compound ? look_up(lower, stem_length(lower, length)) : 0;
    meaning |= stem & (WORD_SPLIT | WORD_HEADING | WORD_PROCESS);
    meaning |= stem & (WORD_COUNTER | WORD_REPEAT) ? WORD_COUNTS : 0;
    /* Prose has no compounds, so error_rate is certainly a metric. */
    return meaning & ~WORD_AMBIGUOUS;
}
