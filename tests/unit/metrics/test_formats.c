/* The ways in which programs print metrics. Each case is output, and then every value read. */
#include "fixture.h"

#define CHECK(...)                                                                                 \
    do {                                                                                           \
        static const char *const cases[][2] = {__VA_ARGS__};                                       \
        for (size_t i = 0; i < LENGTH(cases); i++)                                                 \
            assert_view(all_values, cases[i][0], cases[i][1]);                                     \
    } while (0)

static void a_blank_may_tie_a_value_to_its_name(void **state)
{
    CHECK({"step 10 loss 0.5", "{step:[10.0],loss:[0.5]}"},
          {"| epoch 2 | lr 0.1 | valid ppl  90.5", "{epoch:[2.0],lr:[0.1],valid ppl:[90.5]}"},
          {"iter 5: gap 0.25, time 41.2ms", "{iter:[5.0],gap:[0.25]}"},
          {"hit@10\t0.75", "{hit@10:[0.75]}"}, {"loss tensor(0.5)", "{loss:[0.5]}"},
          {"the accuracy is 0.75.", "{accuracy:[0.75]}"},
          {"7: 0.5 avg loss, 3 images", "{loss:[0.5]}"},
          {"f1 (micro avg)  0.75", "{f1 (micro avg):[0.75]}"},
          {"0.75 = test score (r2)", "{test score:[0.75]}"},
          {"mAP(0.50, integral) = 52.5%", "{mAP(0.50, integral):[52.5]}"},
          {"LOSS - 3.5, BLEU-4 - 0.25", "{LOSS:[3.5],BLEU-4:[0.25]}"},
          {"Loss after epoch 3: 0.25", "{epoch:[3.0],Loss:[0.25]}"});
}

static void prose_has_no_metrics(void **state)
{
    CHECK({"Took 0.41\nSaved in 4.18 seconds.\nResuming from step 100\nloading shard 5 of 9", "{}"},
          {"RMSE 0.9 0.8 0.7", "{}"},
          {"got error 404\nstarting from score -0.5\nPython 3.11 on 2 GPUs", "{}"},
          {"Namespace(lr=0.1, step=30)\nDropout(p=0.5)\nconfig: {'width': 3, 'k': 2}", "{}"});
}

static void banners_have_no_metrics(void **state)
{
    CHECK({"TPU available: False, using: 0 TPU cores\n[rank: 0] Received SIGTERM: 15", "{}"},
          {"LOCAL_RANK: 0 - CUDA_VISIBLE_DEVICES: [0]\nGLOBAL_RANK: 1, MEMBER: 2/2", "{}"},
          {"[rank: 0] loss: 0.5\n[rank: 1] loss: 0.25", "{loss:[0.5,0.25]}"},
          {"rank: 3 SIGMA: 2\n[rank: 1.5]", "{rank:[3.0,1.5],SIGMA:[2.0]}"},
          {"Loss did not improve more than tol=0.000100 for 10 consecutive epochs.", "{}"},
          {"this is better than val_loss=0.5", "{val_loss:[0.5]}"});
}

/* A redraw is read at once, so it must get the name that its line will have. */
static void a_carriage_return_changes_no_name(void **state)
{
    CHECK({"a: 1\r\nValidation\r\na: 2\r\n", "{a:[1.0],Validation a:[2.0]}"},
          {"a: 1\nValidation\na: 3\ra: 2\r\r\n", "{a:[1.0],Validation a:[2.0]}"},
          {"Results for bbox:\r\nAP 1.5\r\nResults for segm:\r\nAP 2.5\r\n",
           "{bbox AP:[1.5],segm AP:[2.5]}"},
          {"loss:\r\n0.5 acc: 0.25\r\n", "{loss:[0.5],acc:[0.25]}"});
}

static void values_may_be_wrapped(void **state)
{
    CHECK({"gain=[17.]", "{gain:[17.0]}"},
          {"loss: Array(0.5, dtype=float32) acc: tensor([0.25])", "{loss:[0.5],acc:[0.25]}"},
          {"[('auc', 0.5), ('f1', 0.25)]", "{auc:[0.5],f1:[0.25]}"},
          {"3|Loss: 1.5:  50%|##  | 1/2 [00:01<00:01]", "{Loss:[1.5]}"},
          {"a: 1 val_loss:  \n   0.5 val_acc:\n  0.75", "{a:[1.0],val_loss:[0.5],val_acc:[0.75]}"},
          {"gain: 3.5\302\2610.5", "{gain:[3.5]}"},
          {"(AP) @[ IoU=0.50 | area=  all ] = 0.25", "{AP@IoU=0.50 area=all:[0.25]}"});
}

static void tables(void **state)
{
    CHECK({"epoch  Train Loss  acc\n1  0.5  0.25\n2  nan  0.75",
           "{epoch:[1.0,2.0],Train Loss:[0.5,null],acc:[0.25,0.75]}"},
          {"| AP | AP50 |\n|:--:|:--:|\n| 1.5 | 2.5 |", "{AP:[1.5],AP50:[2.5]}"},
          {"[10:00:00] - Test Loss \t Test Acc\n[10:00:01] - 0.5 \t 0.75",
           "{Test Loss:[0.5],Test Acc:[0.75]}"},
          {"| iter | target |\n| 1 | 0.5 |", "{iter:[1.0],target:[0.5]}"},
          {"epoch,loss\n1,0.5\n2,0.25", "{epoch:[1.0,2.0],loss:[0.5,0.25]}"},
          {"Class  R  mAP\n all  0.5  0.25\n cat  1.0  0.75",
           "{R:[0.5],mAP:[0.25],cat R:[1.0],cat mAP:[0.75]}"},
          {"epoch   loss  cp   dur\n    1    0.5   +   2.0\n    2    0.7       3.0",
           "{epoch:[1.0,2.0],loss:[0.5,0.7],dur:[2.0,3.0]}"},
          {"     | Training | Validation\nloss |  0.5 | 0.75",
           "{Training loss:[0.5],Validation loss:[0.75]}"},
          {"| eval/   |     |\n|    gain | -3  |\n| fps     | 12  |",
           "{eval/gain:[-3.0],fps:[12.0]}"},
          {"\342\224\202  test_acc  \342\224\202  0.75  \342\224\202", "{test_acc:[0.75]}"});
}

static void splits_are_kept_apart(void **state)
{
    CHECK({"train Loss: 1 Acc: 2\nval Loss: 3 Acc: 4\nBest val Acc: 5",
           "{train Loss:[1.0],train Acc:[2.0],val Loss:[3.0],val Acc:[4.0],Best val Acc:[5.0]}"},
          {"training's auc: 1\tvalid_1's auc: 2", "{training's auc:[1.0],valid_1's auc:[2.0]}"},
          {"loss: 1\n[Test] loss: 2", "{loss:[1.0],Test loss:[2.0]}"},
          {"loss: 1\nloss: 2 (val)", "{loss:[1.0],val loss:[2.0]}"},
          {"{\"loss\": 1, \"phase\": \"train\"}\n{\"loss\": 2, \"phase\": \"val\"}",
           "{train loss:[1.0],val loss:[2.0]}"},
          {"loss: 1\nloss: 2\nValidating...\nloss: 3\nloss: 4",
           "{loss:[1.0,2.0,4.0],Validating loss:[3.0]}"},
          {"LOSS train 0.5 valid 0.75", "{train LOSS:[0.5],valid LOSS:[0.75]}"},
          {"Reported on train data\nAUC: 1\nReported on test data\nAUC: 2",
           "{train AUC:[1.0],test AUC:[2.0]}"},
          {"a: 9\nEvaluating...\nb: 5\na: 1", "{a:[9.0,1.0],b:[5.0]}"},
          {"Loading test data\nloss: 1\nloss: 2", "{loss:[1.0,2.0]}"},
          {"step 8, loss 1.5\nEvaluation:\nstep 8, loss 2.5\nstep 9, loss 3.5",
           "{step:[8.0,9.0],loss:[1.5,3.5],Evaluation loss:[2.5]}"},
          {"step 8 loss 1.5\nTesting\nstep 9 loss 2.5\nTesting\nstep 9 loss 3.5",
           "{step:[8.0,9.0],loss:[1.5,3.5]}"},
          {"test loss of 25 batches: 0.5", "{test loss batches:[0.5],batches:[0.5]}"},
          {"loss per test episode: 0.5", "{test loss:[0.5]}"},
          {"Accuracy on the 500 test images: 54 %",
           "{Accuracy test images:[54.0],test images:[54.0]}"},
          {"loss train: 1, val: 2\nval loss 3.5", "{train loss:[1.0],val loss:[2.0,3.5]}"});
}

static void a_short_name_stays_while_it_is_clear(void **state)
{
    CHECK({"Test set: Average loss: 2", "{Test Average loss:[2.0],loss:[2.0]}"},
          {"Train: loss: 1\nTrain: loss: 2", "{loss:[1.0,2.0]}"},
          {"Epoch 1 f1: 1\nEpoch 2 [BEST] f1: 2\nEpoch 3 no improvement, f1: 1",
           "{Epoch:[1.0,2.0,3.0],f1:[1.0,2.0,1.0]}"},
          {"step: 1 acc: 0.75 (0.9)", "{step:[1.0],acc:[0.75]}"},
          {"[frozen] epoch 1 f1: 1\n[thawed] epoch 2 f1: 2", "{epoch:[1.0,2.0],f1:[1.0,2.0]}"},
          {"11:59:59 AM f1: 1\n12:00:01 PM f1: 2\nFinal f1: 3", "{f1:[1.0,2.0,3.0]}"},
          {"[rank0] f1: 1\n[rank1] f1: 1", "{f1:[1.0,1.0]}"},
          {"[2/9] acc: 0.75 (0.01)\n[3/9] acc: 0.5 (50.0%)", "{acc:[0.75,0.5]}"},
          {"device: a loss: 1\ndevice: b loss: 2", "{loss:[1.0,2.0]}"});
    assert_view(metrics_summary, "[val] f1: 1",
                "{val f1:{last:1.0,min:1.0,max:1.0,count:1,step:1},"
                "f1:{last:1.0,min:1.0,max:1.0,count:1,step:1,alias_of:val f1}}");
}

static void chance_does_not_part_a_series(void **state)
{
    CHECK({"f1: 90.5% (181/200)\nf1: 97% (194/200)", "{f1:[90.5,97.0]}"},
          {"Val: 0.5 f1: 1\nVal: 1 f1: 2", "{Val:[0.5,1.0],f1:[1.0,2.0]}"},
          {"epoch 1 f1: 1\nepoch 2 f1: 2 saved at step 3\nepoch 3 f1: 3 wait: 1/5",
           "{epoch:[1.0,2.0,3.0],f1:[1.0,2.0,3.0],step:[3.0],wait:[1.0]}"},
          {"epoch 1 f1 0.5\nFinished training. Final f1: 2", "{epoch:[1.0],f1:[0.5,2.0]}"},
          {"iter: 1 won f1: 1\niter: 2 lost f1: 2\niter: 3 won f1: 3",
           "{iter:[1.0,2.0,3.0],f1:[1.0,2.0,3.0]}"},
          {"[adam] f1: 1\n[adam] [val] f1: 2", "{adam f1:[1.0],f1:[1.0],val f1:[2.0]}"},
          {"[adam] D f1: 1\n[adam] G f1: 2", "{D f1:[1.0],G f1:[2.0]}"},
          {"peak f1: 1\n[val] peak f1: 2", "{f1:[1.0],val f1:[2.0]}"},
          {"f1: 1 rank: 2\nval f1: 5 f1: 2\nTraining done, f1: 3",
           "{f1:[1.0,2.0,3.0],rank:[2.0],val f1:[5.0]}"},
          {"Testing...\na: 1\na: 2", "{a:[1.0,2.0]}"},
          {"opt=sgd gap=0.5 top1:76", "{gap:[0.5],top1:[76.0]}"},
          {"[1/5] a: 5 (4)\nstep: 2 b: 4 (2)", "{a:[4.0],step:[2.0],b:[4.0]}"});
}

static void other_namesakes_are_kept_apart(void **state)
{
    CHECK({"D loss: 1 G loss: 2", "{D loss:[1.0],G loss:[2.0]}"},
          {"[T] epoch 1 f1: 1\n[V] epoch 1 f1: 2", "{epoch:[1.0,1.0],T f1:[1.0],V f1:[2.0]}"},
          {"[cifar10] f1: 1\n[cifar100] f1: 2", "{cifar10 f1:[1.0],cifar100 f1:[2.0]}"},
          {"[rank 0] f1: 9\n[rank 1] f1: 1\nf1: 5", "{rank f1:[9.0,1.0],f1:[5.0]}"},
          {"class 0 f1: 9\nclass 1 f1: 1\nf1: 5", "{class 0 f1:[9.0],class 1 f1:[1.0],f1:[5.0]}"},
          {"Fold 3 [train] f1: 1\nFold 3 [val] f1: 2", "{train f1:[1.0],val f1:[2.0]}"},
          {"ep: 1 f1: 1\nep: 2 [ema] f1: 2\nep: 2 f1: 3\nep: 3 [ema] f1: 4",
           "{ep:[1.0,2.0,2.0,3.0],f1:[1.0,2.0,3.0],ema f1:[4.0]}"},
          {"Loaded a model (f1=9)\nf1=1", "{Loaded f1:[9.0],f1:[1.0]}"},
          {"top-1 acc: 1\ntop-5 acc: 2", "{top-1 acc:[1.0],top-5 acc:[2.0]}"},
          {"step 9/9 [==] f1: 1\nstep 2/2 [==] f1: 2", "{step:[9.0,2.0],f1:[1.0],f1 #2:[2.0]}"},
          {"Value loss: 1\nPolicy loss: 2", "{Value loss:[1.0],Policy loss:[2.0]}"},
          {"acc: 1\nINFO: cur metric, acc: 2", "{acc:[1.0],cur metric acc:[2.0]}"},
          {"loss: 1 acc: 2 | loss: 3 acc: 4", "{loss:[1.0],acc:[2.0],loss #2:[3.0],acc #2:[4.0]}"},
          {"80/80 [==] - loss: 1\n10/10 [==] - loss: 2\n81/81 [==] - loss: 3",
           "{loss:[1.0,3.0],loss #2:[2.0]}"},
          {"Results for bbox:\nAP  AR\n1  2\nResults for segm:\nAP  AR\n3  4",
           "{bbox AP:[1.0],bbox AR:[2.0],segm AP:[3.0],segm AR:[4.0]}"},
          {"loss: 1 loss: 2 loss: 3", "{loss:[1.0,2.0,3.0]}"});
}

static void single_batches_give_way(void **state)
{
    CHECK({"[1/9] loss: 1\n[9/9] loss: 2\nloss: 3", "{loss (batch):[1.0,2.0],loss:[3.0]}"},
          {"Test: [0/9] Acc 9.0 (9.0)\nTest: [5/9] Acc 1.0 (5.0)\nTest: [0/9] Acc 7.0 (7.0)\n"
           "Test: [9/9] Acc 1.0 (6.0)",
           "{Test Acc:[5.0,6.0]}"},
          {"Test: [5/9] Acc 4.0 (5.0)\n * Acc 4.5", "{Test Acc (batch):[5.0],Test Acc:[4.5]}"},
          {"\r1/9 a=1\r9/9 a=5\r    \r1/9 a=2\r8/9 a=6\r    \r1/9 a=3", "{a:[5.0,6.0,3.0]}"},
          {"epoch: 1 step: 9 a: 1\nepoch: 2 step: 9 a: 2",
           "{epoch:[1.0,2.0],step:[9.0,9.0],a:[1.0,2.0]}"},
          {"acc: 0.75 (0.02)", "{acc:[0.75]}"},
          {"[.......] acc: 1\b\b\b\b\b\b\b\b\b\b\b\b\b\b 9/9 \n[.......] acc: "
           "2\b\b\b\b\b\b\b\b\b\b\b\b\b\b 2/2 ",
           "{acc:[1.0],acc #2:[2.0]}"});
}

static void echoed_settings_are_left_out(void **state)
{
    CHECK({"dropout = 0.1\nk = 3\nmode = 2\nloss: 2\nloss: 1", "{loss:[2.0,1.0]}"},
          {"lr: 0.1\nlr: 0.1\nbest_lr: 3\nloss: 2\nloss: 1", "{best_lr:[3.0],loss:[2.0,1.0]}"},
          {"model_size: 4\nf1: 0.5", "{model_size:[4.0],f1:[0.5]}"},
          {"lr: 4\nseed: 3\nf1: 0.5", "{f1:[0.5]}"},
          {"threshold: 0.4\nf1: 0.5", "{threshold:[0.4],f1:[0.5]}"}, {"lr: 0.1", "{lr:[0.1]}"},
          {"lr: 0.1 loss: 2", "{lr:[0.1],loss:[2.0]}"},
          {"lr: 0.1\nloss: 2\nlr: 0.2\nloss: 1", "{lr:[0.1,0.2],loss:[2.0,1.0]}"},
          {"n_params: 9\nloss: 2\nloss: 1\nmodel_size: 4",
           "{n_params:[9.0],loss:[2.0,1.0],model_size:[4.0]}"},
          {"batch_size: 8 throughput: 5.5", "{batch_size:[8.0],throughput:[5.5]}"});
}

static void settings_leave_room_for_metrics(void **state)
{
    struct metrics *metrics = read_output("seed: 1\n", 1);
    for (int i = 0; i < 1000; i++) {
        char *line = xasprintf("option%d: 1\n", i);
        feed(metrics, line);
        free(line);
    }
    feed(metrics, "loss: 2\nloss: 1\nspeed: 3\n");
    assert_json(last_values(metrics), "{loss:1.0,speed:3.0}");
    metrics_destroy(metrics);
}

static void a_loose_step_is_used_only_where_it_is_safe(void **state)
{
    assert_view(metrics_curves, "step 10 loss 0.5\nacc: 1\nacc: 2\n",
                "{step:[[10,10.0]],loss:[[10,0.5]],acc:[[1,1.0],[2,2.0]]}");
    assert_view(metrics_curves, "Epoch 1, Step 9, a: 5\nEpoch 2, Step 9, a: 6\n",
                "{Epoch:[[1,1.0],[2,2.0]],Step:[[1,9.0],[2,9.0]],a:[[1,5.0],[2,6.0]]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blank_may_tie_a_value_to_its_name),
        cmocka_unit_test(prose_has_no_metrics),
        cmocka_unit_test(banners_have_no_metrics),
        cmocka_unit_test(a_carriage_return_changes_no_name),
        cmocka_unit_test(values_may_be_wrapped),
        cmocka_unit_test(tables),
        cmocka_unit_test(splits_are_kept_apart),
        cmocka_unit_test(a_short_name_stays_while_it_is_clear),
        cmocka_unit_test(chance_does_not_part_a_series),
        cmocka_unit_test(other_namesakes_are_kept_apart),
        cmocka_unit_test(single_batches_give_way),
        cmocka_unit_test(echoed_settings_are_left_out),
        cmocka_unit_test(settings_leave_room_for_metrics),
        cmocka_unit_test(a_loose_step_is_used_only_where_it_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
